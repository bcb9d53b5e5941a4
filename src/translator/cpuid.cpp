#include "translator/cpuid.h"

#include <cpuid.h>

#include <cstring>

#include "translator/fpu_access.h"

namespace norn::translator {
namespace {

constexpr u32 kLastLeaf = 0xd;
constexpr u32 kExtended = 0x80000000;
constexpr u32 kLastExtendedLeaf = kExtended + 8;
constexpr u32 kSignature = 0x306f2;  // Family 6, model 63, stepping 2.
constexpr std::array<char, 48> kBrand{"norn virtual CPU (x86-64-v3)"};

// fpu to sep, mtrr to pse36, clflush, and mmx to sse2.
constexpr u32 kFeaturesEdx = 0x078bfbff;
constexpr u32 kFeaturesEcx = bit_SSE3 | bit_PCLMUL | bit_SSSE3 | bit_FMA | bit_CMPXCHG16B |
                             bit_SSE4_1 | bit_SSE4_2 | bit_MOVBE | bit_POPCNT | bit_AES |
                             bit_XSAVE | bit_OSXSAVE | bit_AVX | bit_F16C | bit_RDRND;
constexpr u32 kErms = 1 << 9;
constexpr u32 kStructuredFeatures =
    bit_FSGSBASE | bit_BMI | bit_AVX2 | bit_BMI2 | kErms | bit_RDSEED;
constexpr u32 kSyscall = 1 << 11;
constexpr u32 kNoExecute = 1 << 20;
constexpr u32 kRdtscp = 1 << 27;
constexpr u32 kInvariantTsc = 1 << 8;

constexpr u32 kLineBytes = 64;
constexpr u32 kLevel2Bytes = 1 * kMiB;

CpuidResult cache_leaf(u32 index) {
  enum Type : u32 { kData = 1, kInstructions, kUnified };
  struct Cache {
    Type type;
    u32 level;
    u32 ways;
    u32 bytes;
  };
  constexpr std::array<Cache, 4> kCaches{{{kData, 1, 8, 32 * kKiB},
                                          {kInstructions, 1, 8, 32 * kKiB},
                                          {kUnified, 2, 8, kLevel2Bytes},
                                          {kUnified, 3, 16, 16 * kMiB}}};
  if (index >= kCaches.size()) return {};
  const Cache& cache = kCaches[index];
  constexpr u32 kSelfInitialising = 1 << 8;
  return {.eax = cache.type | cache.level << 5 | kSelfInitialising,
          .ebx = (cache.ways - 1) << 22 | (kLineBytes - 1),
          .ecx = cache.bytes / cache.ways / kLineBytes - 1};
}

// One thread in the core, and one core in the package.
CpuidResult topology_leaf(u32 level) {
  if (level > 1) return {.ecx = level & 0xff};
  return {.ebx = 1, .ecx = (level + 1) << 8 | level};
}

CpuidResult xsave_leaf(u32 index) {
  switch (index) {
    case 0:
      return {.eax = kXsaveFeatures, .ebx = kXsaveBytes, .ecx = kXsaveBytes};
    case 1:
      return {.eax = bit_XSAVEOPT | bit_XSAVEC, .ebx = kXsaveBytes};
    case 2:
      return {.eax = kXsaveBytes - kImageYmmHigh, .ebx = kImageYmmHigh};
    default:
      return {};
  }
}

CpuidResult brand_leaf(size_t part) {
  std::array<u32, 4> words;
  std::memcpy(words.data(), &kBrand[part * sizeof words], sizeof words);
  return {words[0], words[1], words[2], words[3]};
}

}  // namespace

CpuidResult cpuid(u32 leaf, u32 subleaf) {
  switch (leaf) {
    case 0:
      return {kLastLeaf, signature_INTEL_ebx, signature_INTEL_ecx, signature_INTEL_edx};
    case 1:
      return {kSignature, 1 << 16 | (kLineBytes / 8) << 8, kFeaturesEcx, kFeaturesEdx};
    case 2:  // One descriptor, which refers to leaf 4.
      return {.eax = 0xff01};
    case 4:
      return cache_leaf(subleaf);
    case 7:
      return {.ebx = subleaf == 0 ? kStructuredFeatures : 0};
    case 0xb:
      return topology_leaf(subleaf);
    case 0xd:
      return xsave_leaf(subleaf);
    case kExtended:
      return {.eax = kLastExtendedLeaf};
    case kExtended + 1:
      return {.ecx = bit_LAHF_LM | bit_LZCNT | bit_PRFCHW,
              .edx = kSyscall | kNoExecute | kRdtscp | bit_LM};
    case kExtended + 2:
    case kExtended + 3:
    case kExtended + 4:
      return brand_leaf(leaf - (kExtended + 2));
    case kExtended + 6:  // 6 stands for eight ways.
      return {.ecx = kLevel2Bytes / kKiB << 16 | 6 << 12 | kLineBytes};
    case kExtended + 7:
      return {.edx = kInvariantTsc};
    case kExtended + 8:  // Bits of virtual and of physical addresses.
      return {.eax = 48 << 8 | 46};
    default:
      return {};
  }
}

u32 hardware_capabilities() { return kFeaturesEdx; }

const char* cpu_flag_names() {
  return "fpu vme de pse tsc msr pae mce cx8 apic sep mtrr pge mca cmov pat pse36 clflush mmx fxsr "
         "sse sse2 syscall nx rdtscp lm constant_tsc rep_good nopl xtopology nonstop_tsc cpuid pni "
         "pclmulqdq ssse3 fma cx16 sse4_1 sse4_2 movbe popcnt aes xsave avx f16c rdrand lahf_lm "
         "abm "
         "3dnowprefetch fsgsbase bmi1 avx2 bmi2 erms rdseed xsaveopt xsavec";
}

}  // namespace norn::translator
