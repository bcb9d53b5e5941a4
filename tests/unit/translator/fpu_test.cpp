#include <gtest/gtest.h>

#include <cstring>

#include "base/random.h"
#include "harness.h"
#include "translator/fpu_access.h"

namespace norn::translator {
namespace {

constexpr u64 kCode = Harness::kCode.start;
constexpr u64 kData = Harness::kData.start;

// Runs `code` with rbx pointing at data, and eax asking for every feature.
Cpu run(const std::string& code, const FpuState& fpu = {}, u64 budget = 1000) {
  Harness harness;
  harness.place(kCode, from_hex(code + "0f05"));
  Cpu cpu = Harness::start(kCode);
  cpu.regs[kRbx] = kData;
  cpu.regs[kRax] = cpu.regs[kRdx] = UINT32_MAX;
  cpu.fpu = fpu;
  Exit exit;
  while (exit.reason == Exit::Reason::kBudget) exit = harness.run(cpu, {.budget = budget});
  EXPECT_EQ(exit.reason, Exit::Reason::kSyscall) << code;
  return cpu;
}

template <class T>
T data_at(u64 offset) {
  T value;
  std::memcpy(&value, reinterpret_cast<const void*>(kData + offset), sizeof value);
  return value;
}

FpuState random_state(u64 seed) {
  XsaveImage image = FpuState().save();
  Random random(seed);
  random.fill(image.data(), 5);
  image[0] |= 0x3f;  // Masks every x87 exception.
  random.fill(&image[kImageMxcsr], 2);
  random.fill(&image[kImageX87Stack], kImageXmmEnd - kImageX87Stack);
  random.fill(&image[kImageYmmHigh], kXsaveBytes - kImageYmmHigh);
  FpuState state;
  EXPECT_TRUE(state.load(image));
  return state;
}

TEST(Fpu, StateIsUnchangedByPassingThroughTheRegisters) {
  for (u64 seed = 0; seed < 200; ++seed) {
    const FpuState state = random_state(seed);
    const Cpu cpu = run("d9d0", state);  // fnop
    EXPECT_EQ(std::memcmp(&cpu.fpu, &state, sizeof state), 0) << seed;
  }
}

TEST(Fpu, EachSaveIsUndoneByItsRestore) {
  const std::string wipe = "dbe3 c5fc77";  // fninit; vzeroall
  for (const char* save : {"0fae23", "0fae33", "0fc723"}) {
    const FpuState state = random_state(1);
    EXPECT_EQ(run(save + wipe + "0fae2b", state).fpu.save(), state.save()) << save;
  }
  const FpuState narrow = run("c5f877", random_state(2)).fpu;  // vzeroupper
  EXPECT_EQ(run("0fae03" + wipe + "0fae0b", narrow).fpu.save(), narrow.save());
  EXPECT_EQ(run("dd33 dd23", narrow).fpu.save(), narrow.save());  // fnsave; frstor
}

TEST(Fpu, SavedStateHoldsNoHostAddress) {
  const std::string work = "d9e8 d88300080000";  // fld1; fadd dword [rbx+0x800]
  for (const u64 budget : {1, 1000}) {
    const Cpu cpu = run(work + "480fae23", {}, budget);
    EXPECT_EQ(data_at<XsaveImage>(0), cpu.fpu.save());
    EXPECT_EQ((data_at<std::array<u8, 18>>(6)), (std::array<u8, 18>{}));

    run(work + "d933", {}, budget);  // fnstenv
    const std::array<u32, 7> environment{0xffff037f, 0xffff3800, 0xffff3fff, 0, 0, 0, 0xffff0000};
    EXPECT_EQ((data_at<std::array<u32, 7>>(0)), environment);
  }
}

TEST(Fpu, RejectsImagesThatWouldFault) {
  for (const size_t offset :
       {kImageMxcsr + 2, kImageFeatures + 1, kImageCompaction, kImageCompaction + 8}) {
    XsaveImage image = FpuState().save();
    image[offset] = 2;
    EXPECT_FALSE(FpuState().load(image)) << offset;
  }
}

TEST(Fpu, EstimatesAreExact) {
  // mov dword [rbx], 9.0; rsqrtss xmm0, [rbx]; rcpps xmm1, xmm0; movups [rbx], xmm1; movss [rbx+8],
  // xmm0
  run("c70300001041 f30f5203 0f53c8 0f110b f30f114308");
  EXPECT_EQ(data_at<float>(0), 3.F);
  EXPECT_EQ(data_at<u32>(4), 0x7f800000U);
  EXPECT_EQ(data_at<float>(8), 1.F / 3);
}

}  // namespace
}  // namespace norn::translator
