// Code that changes after it has been translated.

#include <gtest/gtest.h>

#include "harness.h"

namespace norn::translator {
namespace {

using Kind = CodeRegion::Kind;

constexpr u64 kCode = Harness::kCode.start;

u64 result_of(Harness& harness, u64 pc) {
  Cpu cpu = Harness::start(pc);
  EXPECT_EQ(harness.run(cpu).reason, Exit::Reason::kSyscall);
  return cpu.regs[kRax];
}

// Each loops 100 times, and adds 1, 2, 3... to eax by way of an immediate that it keeps changing.
TEST(ChangingCode, RunsAsItIsAtThatMoment) {
  const struct {
    const char* name;
    const char* code;
    u64 executed;
  } cases[] = {
      // inc byte [rip+1]; add eax, 0; dec ecx; jnz
      {"the next instruction", "b964000000  fe0501000000 0500000000 ffc9 75f1  0f05", 402},
      {"an earlier instruction", "b964000000  0501000000 fe05f6ffffff ffc9 75f1  0f05", 402},
      // The same with stosb for the store, under a rep that runs once.
      {"by rep",
       "b264 b301  488d3d0a000000 6a01 59 93 f3aa 93 90 90 0500000000 ffc3 feca 75e5  0f05", 1203},
  };
  // The second makes an instruction span two pages.
  for (const u64 start : {kCode, kCode + kPageSize - 13}) {
    for (const auto& c : cases) {
      for (const Kind kind : {Kind::kPrivate, Kind::kVolatile}) {
        for (const u64 budget : {1, 5, 1 << 20}) {
          Harness harness({.scratch_kind = kind});
          harness.place(start, from_hex(c.code));
          Cpu cpu = Harness::start(start);
          u64 executed = 0;
          for (Exit exit; exit.reason == Exit::Reason::kBudget; executed += exit.executed) {
            exit = harness.run(cpu, {.budget = budget});
          }
          EXPECT_EQ(std::pair(cpu.regs[kRax], executed), std::pair(u64{5050}, c.executed))
              << c.name << budget;
          EXPECT_LT(harness.write_faults, 20U) << c.name;
        }
      }
    }
  }
}

TEST(ChangingCode, AStoreToAnotherPageReachesLinkedCode) {
  Harness harness;
  // inc byte [the immediate]; call it; call it through rdx; dec ecx; jnz
  harness.place(kCode,
                from_hex("b964000000 488d15f40f0000  fe4201 e8ec0f0000 ffd2 ffc9 75f2  0f05"));
  harness.place(kCode + kPageSize, from_hex("0500000000 c3"));
  EXPECT_EQ(result_of(harness, kCode), 2 * 5050U);
}

TEST(ChangingCode, AHotPageIsWatchedAgainLater) {
  Harness harness;
  // Stores into its own page 100 times, spins for a while, and stores once more.
  harness.place(
      kCode,
      from_hex("b964000000 890d00010000 ffc9 75f6  0f05  b900000002 ffc9 75fc 890d00010000 0f05"));
  Cpu cpu = Harness::start(kCode);
  harness.run(cpu);
  const u64 faults = harness.write_faults;
  harness.run(cpu);
  EXPECT_GT(harness.write_faults, faults);
}

TEST(ChangingCode, VolatileCodeNeedsNoNotice) {
  Harness harness({.scratch_kind = Kind::kVolatile});
  harness.place(kCode, from_hex("b801000000 0f05"));
  EXPECT_EQ(result_of(harness, kCode), 1U);
  *reinterpret_cast<u8*>(kCode + 1) = 2;
  EXPECT_EQ(result_of(harness, kCode), 2U);
}

TEST(ChangingCode, FileCodeIsKnownByItsContent) {
  Harness harness({.scratch_kind = Kind::kFile});
  const auto map = [&](ContentId content, const char* code) {
    harness.regions[0].content = content;
    const std::vector<u8> bytes = from_hex(code);
    std::copy(bytes.begin(), bytes.end(), reinterpret_cast<u8*>(kCode));
    harness.space().revalidate();
  };
  // Each jumps through the table to its second half.
  map(10, "488d0502000000 ffe0 b801000000 0f05");
  EXPECT_EQ(result_of(harness, kCode), 1U);
  map(11, "488d0502000000 ffe0 b802000000 0f05");
  EXPECT_EQ(result_of(harness, kCode), 2U);

  const u64 fetches = harness.fetches;
  map(10, "488d0502000000 ffe0 b801000000 0f05");
  EXPECT_EQ(result_of(harness, kCode), 1U);
  EXPECT_EQ(harness.fetches, fetches);
}

TEST(ChangingCode, AnInstructionMaySpanRegions) {
  Harness harness({.scratch_kind = Kind::kFile});
  const u64 border = kCode + kPageSize;
  harness.regions[0].range.end = border;
  harness.regions.push_back({.range = {border, Harness::kCode.end}});
  harness.place(border - 3, from_hex("90 b801000000 0f05"));
  EXPECT_EQ(result_of(harness, border - 3), 1U);
  harness.place(border, from_hex("01"));
  EXPECT_EQ(result_of(harness, border - 3), 0x101U);

  harness.regions.pop_back();
  harness.space().revalidate();
  Cpu cpu = Harness::start(border - 3);
  EXPECT_EQ(harness.run(cpu).address, border);
}

}  // namespace
}  // namespace norn::translator
