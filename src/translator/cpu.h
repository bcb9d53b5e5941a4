#pragma once

#include <array>

#include "base/types.h"

namespace norn::translator {

// In the order of their encoding.
enum Register : u8 {
  kRax,
  kRcx,
  kRdx,
  kRbx,
  kRsp,
  kRbp,
  kRsi,
  kRdi,
  kR8,
  kR9,
  kR10,
  kR11,
  kR12,
  kR13,
  kR14,
  kR15,
};

// The standard XSAVE layout of x87, SSE and AVX state: all that the simulated CPU has.
constexpr size_t kXsaveBytes = 832;
constexpr u64 kXsaveFeatures = 0b111;
using XsaveImage = std::array<u8, kXsaveBytes>;

// The vector and x87 registers. Their layout is the translator's own business.
class FpuState {
 public:
  // The state of a new program or of a signal handler.
  FpuState() = default;

  // An image that holds nothing of the host's.
  XsaveImage save() const;
  // Returns false, and changes nothing, if XRSTOR would fault on the image.
  bool load(const XsaveImage& image);

 private:
  friend struct FpuAccess;

  // What FNSAVE stores, with the pointers to the last instruction and operand left zero.
  struct X87 {
    u32 control = 0xffff037f;
    u32 status = 0xffff0000;
    u32 tags = 0xffffffff;
    std::array<u32, 4> pointers{0, 0, 0, 0xffff0000};
    std::array<std::array<u8, 10>, 8> stack{};
  };

  std::array<std::array<u8, 32>, 16> ymm_{};
  u32 mxcsr_ = 0x1f80;
  X87 x87_;
};

// Everything about one guest thread that its instructions can observe. Plain data.
struct Cpu {
  std::array<u64, 16> regs{};
  u64 rip = 0;
  u64 rflags = 0x202;
  u64 fs_base = 0;
  u64 gs_base = 0;
  FpuState fpu;
};

// What Linux passes as AT_HWCAP on the simulated CPU.
u32 hardware_capabilities();
// The `flags` line of /proc/cpuinfo.
const char* cpu_flag_names();

}  // namespace norn::translator
