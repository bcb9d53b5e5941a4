#pragma once

#include <span>

#include "translator/cpu.h"

namespace norn::translator {

// Offsets in an XSAVE image. The first 416 bytes are also all that FXSAVE writes.
constexpr size_t kImageMxcsr = 24;
constexpr size_t kImageX87Stack = 32;
constexpr size_t kImageXmm = 160;
constexpr size_t kImageXmmEnd = 416;
constexpr size_t kImageFeatures = 512;
constexpr size_t kImageCompaction = 520;
constexpr size_t kImageYmmHigh = 576;

constexpr u64 kFeatureX87 = 1;
constexpr u64 kFeatureSse = 2;
constexpr u64 kFeatureAvx = 4;

// The translator's own view of FpuState.
struct FpuAccess {
  using X87 = FpuState::X87;

  static X87& x87(FpuState& state) { return state.x87_; }
  static std::span<u8, 32> ymm(FpuState& state, size_t number) { return state.ymm_[number]; }

  // Move the x87 state to the host's registers and back, which leaves those initialised.
  static void load_x87(const FpuState& state);
  static void unload_x87(FpuState& state);

  // XRSTOR of the `requested` features. Returns false, and changes nothing, if it would fault.
  static bool restore(FpuState& state, const XsaveImage& image, u64 requested);
};

}  // namespace norn::translator
