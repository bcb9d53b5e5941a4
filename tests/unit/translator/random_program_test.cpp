// Random programs that run long enough to be made into traces, against the same run in steps.

#include <gtest/gtest.h>

#include <cstring>

#include "base/random.h"
#include "harness.h"

namespace norn::translator {
namespace {

using Reason = Exit::Reason;

// A program is a ring of cells, each with a few instructions and a way to other cells. Cells past
// the ring are functions, and call only later ones. rbx points at data, r14 at the first cell, and
// r15 is a generator whose high bits decide branches.
constexpr u64 kCellBytes = 160;
constexpr u64 kRingCells = 24;
constexpr u64 kCells = 60;

constexpr const char* kPlain[] = {
    "4801c8",
    "4831d0",
    "4883c105",
    "4811ca",
    "48ffc2",
    "48d1c0",
    "488d4c0103",
    "4889d6",
    "480fafc1",
    "480f42c2",
    "0f90c2",
    "9f",
    "f5",
    "488b4308",
    "48894b08",
    "48015310",
    "48394b10",
    "4885c0",
    "4839d1",
    "50 59",
    "90",
    "d9e8 ddd8",
    "66480f6ec0 660fd4c8 66480f7ec9",
    "488d7b40 b921000000 f3aa",
    "48010500000100",
    "48833d0000010000",
    // Now and then each of these faults, and is skipped. All are four bytes long.
    "4c89ff 48c1ef36 488dbffafb0100 4c8b043b",
    "4c89ff 48c1ef36 488dbffafb0100 4c39043b",
};
constexpr u64 kFaultingBytes = 4;

class ProgramWriter {
 public:
  ProgramWriter(u64 seed, bool changes_itself) : random_(seed), changes_itself_(changes_itself) {
    for (u64 cell = 0; cell < kCells; ++cell) {
      code.resize(cell * kCellBytes, 0xcc);
      add("b801000000");  // The immediate is what changes.
      add_plain();
      add_transfer(cell);
      add_plain();
      add_ending(cell);
    }
  }

  std::vector<u8> code;

 private:
  void add(std::string_view hex) {
    for (const u8 byte : from_hex(hex)) code.push_back(byte);
  }
  void add(std::string_view hex, u64 value) {
    add(hex);
    for (int shift = 0; shift < 32; shift += 8) code.push_back(value >> shift);
  }
  void add_branch(std::string_view hex, u64 cell) {
    add(hex, cell * kCellBytes - (code.size() + from_hex(hex).size() + 4));
  }
  void add_plain() {
    for (u64 i = random_.below(3); i > 0; --i) add(kPlain[random_.below(std::size(kPlain))]);
  }
  // Sets the carry flag with some odds of this place's own.
  void add_draw() { add("4d6bff1d 49ffc7 4c89ff 48c1ef38 81ff", random_.log_between(1, 255)); }

  void add_transfer(u64 cell) {
    if (cell + 2 >= kCells) return;
    const u64 callee = random_.between(std::max(cell + 1, kRingCells), kCells - 2);
    const u64 peer = cell < kRingCells ? random_.below(kRingCells) : callee;
    switch (random_.below(7)) {
      case 0:
        add_draw();
        return add_branch(random_.one_in(2) ? "0f82" : "0f83", peer);
      case 1:  // On whatever the flags are.
        return add_branch(std::array{"0f80", "0f84", "0f88", "0f8a", "0f8c"}[random_.below(5)],
                          cell < kRingCells ? (cell + 2) % kRingCells : callee);
      case 2:  // One of two functions.
        add_draw();
        add("498d96", callee * kCellBytes);
        return add("488d8aa0000000 480f42d1 ffd2");
      case 3:
        if (!changes_itself_) return;
        add_draw();
        return add("7307 41fe86", random_.below(kCells) * kCellBytes + 1);
      default:
        add_branch("e8", callee);
        return add("f9");  // A callee may skip this.
    }
  }

  void add_ending(u64 cell) {
    if (cell < kRingCells) return add_branch("e9", (cell + 1) % kRingCells);
    if (random_.one_in(4)) {  // Sometimes returns one byte further, if a `stc` is there.
      add_draw();
      add("730e 488b3c24 803ff9 7505 488304 2401");
    }
    add(std::array{"c3", "31c0 c3", "50 50 4883c408 59 c3"}[random_.below(3)]);
  }

  Random random_;
  bool changes_itself_;
};

struct Trial {
  u64 seed;
  HarnessOptions options;
};

// The state at each fault and stop, and after each of some random budgets.
std::vector<State> history(const Trial& trial, u64 piece_max) {
  Harness harness(trial.options);
  const u64 start = Harness::kCode.start;
  const bool changes_itself =
      trial.options.scratch_kind != CodeRegion::Kind::kFile && trial.seed % 2 == 0;
  harness.place(start, ProgramWriter(trial.seed, changes_itself).code);
  Cpu cpu = Harness::start(start);
  cpu.regs[kRbx] = Harness::kData.start;
  cpu.regs[kR14] = start;

  Random random(trial.seed);
  std::vector<State> states;
  for (u64 count = 0; count < 3'000'000;) {
    const u64 end = count + random.log_between(100, 400'000);
    std::vector<Location> stops;
    if (random.one_in(8))
      stops.push_back(harness.location_of(start + random.below(kCells) * kCellBytes + 5));
    harness.translator().set_stops(stops);
    if (random.one_in(16)) harness.place(start + random.below(kCells) * kCellBytes, {0xb8});

    for (Exit exit; count < end && exit.reason != Reason::kStop;) {
      exit = harness.run(cpu, {.budget = std::min(end - count, piece_max)});
      count += exit.executed;
      if (exit.reason != Reason::kException) continue;
      EXPECT_EQ(exit.vector, 14);
      if (exit.vector != 14) return states;
      states.push_back(state_of(cpu, count));
      cpu.rip += kFaultingBytes;
      cpu.regs[kR15] = random.next();
    }
    states.push_back(state_of(cpu, count));
  }
  return states;
}

TEST(RandomPrograms, RunAlikeInTracesAndInSteps) {
  using Kind = CodeRegion::Kind;
  for (u64 seed = 0; seed < 24; ++seed) {
    const Trial trial{seed,
                      {.arena_bytes = seed % 5 == 0 ? 768 * kKiB : 16 * kMiB,
                       .coverage = seed % 4 < 2,
                       .scratch_kind = seed % 3 == 0 ? Kind::kFile : Kind::kPrivate}};
    const std::vector<State> fast = history(trial, UINT64_MAX);
    const std::vector<State> stepped = history(trial, 300);
    ASSERT_EQ(fast.size(), stepped.size()) << "seed " << seed;
    for (size_t i = 0; i < fast.size(); ++i) ASSERT_EQ(fast[i], stepped[i]) << "seed " << seed;
  }
}

}  // namespace
}  // namespace norn::translator
