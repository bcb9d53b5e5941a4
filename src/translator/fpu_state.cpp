#include <algorithm>
#include <cstring>

#include "translator/fpu_access.h"
#include "translator/layout.h"

namespace norn::translator {
namespace {

using X87 = FpuAccess::X87;

constexpr u32 kMxcsrMask = 0xffff;
constexpr u32 kMxcsrInitial = 0x1f80;
constexpr u64 kCompacted = u64{1} << 63;
constexpr u32 kReservedHalf = 0xffff0000;
constexpr size_t kImageTags = 4;
constexpr size_t kHalfBytes = 16;

enum Tag : u32 { kValid, kZero, kSpecial, kEmpty };

template <class T>
T read(const XsaveImage& image, size_t offset) {
  T value;
  std::memcpy(&value, &image[offset], sizeof value);
  return value;
}

template <class T>
void write(XsaveImage& image, size_t offset, const T& value) {
  std::memcpy(&image[offset], &value, sizeof value);
}

Tag tag_of(const std::array<u8, 10>& value) {
  u64 significand = 0;
  std::memcpy(&significand, value.data(), sizeof significand);
  const u32 exponent = (value[8] | value[9] << 8) & 0x7fff;
  if (exponent == 0) return significand == 0 ? kZero : kSpecial;
  return exponent != 0x7fff && significand >> 63 != 0 ? kValid : kSpecial;
}

X87 read_x87(const XsaveImage& image) {
  constexpr u32 kExceptions = 0x3f;
  constexpr u32 kErrorSummary = 0x8080;
  X87 x87;
  // The processor forces the reserved bits and derives the summary, and so must we, or the state
  // would depend on whether it had passed through the registers.
  x87.control = kReservedHalf | (read<u16>(image, 0) & 0x1f3f) | 0x40;
  x87.status = kReservedHalf | (read<u16>(image, 2) & ~kErrorSummary);
  if ((x87.status & ~x87.control & kExceptions) != 0) x87.status |= kErrorSummary;
  x87.tags = kReservedHalf;
  const u32 top = x87.status >> 11 & 7;
  for (u32 i = 0; i < 8; ++i) {
    x87.stack[i] = read<std::array<u8, 10>>(image, kImageX87Stack + i * kHalfBytes);
    const u32 physical = (top + i) & 7;
    const bool in_use = (image[kImageTags] >> physical & 1) != 0;
    x87.tags |= (in_use ? tag_of(x87.stack[i]) : kEmpty) << physical * 2;
  }
  return x87;
}

bool header_is_valid(const XsaveImage& image) {
  const auto present = read<u64>(image, kImageFeatures);
  const auto compaction = read<u64>(image, kImageCompaction);
  const bool compacted = (compaction & kCompacted) != 0;
  const u64 allowed = compacted ? compaction & ~kCompacted : kXsaveFeatures;
  const size_t reserved_end = compacted ? kImageYmmHigh : kImageCompaction + 16;
  return (compacted || compaction == 0) && (allowed & ~kXsaveFeatures) == 0 &&
         (present & ~allowed) == 0 &&
         std::all_of(&image[kImageCompaction + 8], &image[reserved_end],
                     [](u8 byte) { return byte == 0; });
}

}  // namespace

XsaveImage FpuState::save() const {
  static_assert(offsetof(Cpu, fpu) + offsetof(FpuState, mxcsr_) == CPU_MXCSR);
  XsaveImage image{};
  write(image, 0, static_cast<u16>(x87_.control));
  write(image, 2, static_cast<u16>(x87_.status));
  for (size_t i = 0; i < 8; ++i) {
    if ((x87_.tags >> i * 2 & 3) != kEmpty) image[kImageTags] |= 1 << i;
    write(image, kImageX87Stack + i * kHalfBytes, x87_.stack[i]);
  }
  write(image, kImageMxcsr, mxcsr_ & kMxcsrMask);
  write(image, kImageMxcsr + 4, kMxcsrMask);
  for (size_t i = 0; i < ymm_.size(); ++i) {
    std::memcpy(&image[kImageXmm + i * kHalfBytes], ymm_[i].data(), kHalfBytes);
    std::memcpy(&image[kImageYmmHigh + i * kHalfBytes], &ymm_[i][kHalfBytes], kHalfBytes);
  }
  // A processor may call any feature in use, and which it does is not repeatable.
  write(image, kImageFeatures, kXsaveFeatures);
  return image;
}

bool FpuState::load(const XsaveImage& image) {
  return FpuAccess::restore(*this, image, kXsaveFeatures);
}

bool FpuAccess::restore(FpuState& state, const XsaveImage& image, u64 requested) {
  if (!header_is_valid(image)) return false;
  const auto present = read<u64>(image, kImageFeatures);
  const bool compacted = (read<u64>(image, kImageCompaction) & kCompacted) != 0;
  if ((requested & (compacted ? kFeatureSse : kFeatureSse | kFeatureAvx)) != 0) {
    const bool initial = compacted && (present & kFeatureSse) == 0;
    const u32 mxcsr = initial ? kMxcsrInitial : read<u32>(image, kImageMxcsr);
    if ((mxcsr & ~kMxcsrMask) != 0) return false;
    state.mxcsr_ = mxcsr;
  }
  if ((requested & kFeatureX87) != 0)
    state.x87_ = (present & kFeatureX87) != 0 ? read_x87(image) : X87{};

  const auto restore_halves = [&](u64 feature, size_t from, size_t half) {
    if ((requested & feature) == 0) return;
    for (size_t i = 0; i < state.ymm_.size(); ++i) {
      using Half = std::array<u8, kHalfBytes>;
      const Half value =
          (present & feature) != 0 ? read<Half>(image, from + i * kHalfBytes) : Half{};
      std::memcpy(&state.ymm_[i][half], value.data(), kHalfBytes);
    }
  };
  restore_halves(kFeatureSse, kImageXmm, 0);
  restore_halves(kFeatureAvx, kImageYmmHigh, kHalfBytes);
  return true;
}

void FpuAccess::load_x87(const FpuState& state) { asm volatile("frstor %0" : : "m"(state.x87_)); }

void FpuAccess::unload_x87(FpuState& state) {
  X87& x87 = state.x87_;
  asm volatile("fnsave %0" : "=m"(x87));
  x87.control |= kReservedHalf;
  x87.status |= kReservedHalf;
  x87.tags |= kReservedHalf;
  x87.pointers = X87{}.pointers;
}

}  // namespace norn::translator
