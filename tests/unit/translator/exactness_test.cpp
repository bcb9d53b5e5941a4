// Compiled code, and the libc that it calls, against the host's processor stepping through it.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "base/random.h"
#include "harness.h"

namespace norn::translator {
namespace {

using Reason = Exit::Reason;

__attribute__((noinline)) u64 fibonacci(u64 n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

u64 interpret(Random& random, u64 value) {
  for (int i = 0; i < 200; ++i) {
    switch (random.below(7)) {
      case 0:
        value += fibonacci(value % 5);
        break;
      case 1:
        value = value * 31 + 7;
        break;
      case 2:
        value ^= value >> 7;
        break;
      case 3:
        value /= (value & 15) + 1;
        break;
      case 4:
        value += static_cast<u64>(static_cast<unsigned __int128>(value) * value % 1000003);
        break;
      default:
        value -= i;
    }
  }
  return value;
}

// It changes no memory but the guest's stack and data, so every run of it is the same.
u64 workload(u64 seed) {
  Random random(seed);
  std::array<int, 60> numbers{};
  for (int& number : numbers) number = static_cast<int>(random.below(1000));
  qsort(numbers.data(), numbers.size(), sizeof(int), [](const void* a, const void* b) {
    return *static_cast<const int*>(a) - *static_cast<const int*>(b);
  });

  auto* text = reinterpret_cast<char*>(Harness::kData.start);
  size_t length = 0;
  for (size_t i = 0; i < numbers.size(); i += 15) {
    length += snprintf(text + length, 100, "%g %x %.3Lf;", std::sin(numbers[i]), numbers[i],
                       numbers[i] / 7.0L);
  }
  u64 sum = static_cast<u64>(strtod(text, nullptr) * 1000) + strlen(text) + strspn(text, "-0.1234");
  std::memset(text + length, 'x', 3000 + seed);
  std::memmove(text + 8192, text, length + seed);
  char* to = text + 16384;
  size_t count = 100;
  asm volatile("rep movsb" : "+D"(to), "+S"(text), "+c"(count) : : "memory");
  sum += fibonacci(9 + seed % 2);
  return interpret(random, sum);
}

constexpr u64 kSeed = 5;

const std::vector<State>& native_states() {
  static const std::vector<State> states = [] {
    const Harness harness;
    Harness::start(0);
    workload(kSeed);  // Binds its symbols.
    return single_step_natively(Harness::call(workload, kSeed));
  }();
  return states;
}

struct Variation {
  const char* name;
  HarnessOptions harness;
  u64 budget_max;
  bool stops = false;
  bool tracing = false;
};

// Runs the workload in random pieces, and checks where each ends.
void check_run(Harness& harness, const Variation& variation, Random& random) {
  const std::vector<State>& native = native_states();
  Cpu cpu = Harness::call(workload, kSeed);
  std::set<u64> armed;
  harness.translator().set_stops({});
  size_t at = 0;
  while (at + 1 < native.size()) {
    if (variation.stops && random.one_in(4)) {
      armed.clear();
      std::vector<Location> locations;
      for (u64 i = random.below(4); i > 0; --i) {
        const u64 pc = native[std::min(at + random.below(2000), native.size() - 1)].rip;
        armed.insert(pc);
        locations.push_back(harness.location_of(pc));
      }
      harness.translator().set_stops(locations);
    }
    const u64 start = native[at].count;
    const RunOptions options{.budget = std::min(random.log_between(1, variation.budget_max),
                                                native.back().count - start),
                             .pass_stop = !random.one_in(4),
                             .trace_accesses = variation.tracing && random.one_in(2)};

    if (options.pass_stop) ++at;
    while (native[at].count - start < options.budget && !armed.contains(native[at].rip)) ++at;
    const Exit exit = harness.run(cpu, options);
    ASSERT_EQ(state_of(cpu, start + exit.executed), native[at])
        << "from " << start << " for " << options.budget;
    ASSERT_EQ(exit.reason, exit.executed >= options.budget ? Reason::kBudget : Reason::kStop);
  }
}

TEST(Exactness, MatchesNativeSingleStepping) {
  ASSERT_GT(native_states().size(), 20'000U);
  constexpr size_t kTiny = 768 * kKiB;
  const Variation variations[] = {
      {"long runs", {}, 1 << 20},
      {"medium runs", {}, 4096},
      {"short runs", {}, 16},
      {"coverage", {.coverage = true}, 4096},
      {"stops", {}, 8192, true},
      {"tracing", {}, 4096, false, true},
      {"flushes", {.arena_bytes = kTiny}, 4096},
      {"everything", {.arena_bytes = 2 * kTiny, .coverage = true}, 4096, true, true},
  };
  for (const Variation& variation : variations) {
    SCOPED_TRACE(variation.name);
    Harness harness(variation.harness);
    Random random(variation.budget_max);
    for (int round = 0; round < (variation.budget_max > 100 ? 100 : 5); ++round)
      ASSERT_NO_FATAL_FAILURE(check_run(harness, variation, random));
  }
}

TEST(Exactness, HoldsForEveryKindOfRegion) {
  native_states();
  Harness harness({.coverage = true});
  // Volatile, because the harness cannot make its own code writable.
  for (CodeRegion& region : harness.regions) region.kind = CodeRegion::Kind::kVolatile;
  Random random(1);
  for (int round = 0; round < 20; ++round) {
    ASSERT_NO_FATAL_FAILURE(check_run(harness, {"volatile", {}, 4096, true, true}, random));
    harness.space().invalidate({0, random.next() >> 17});
  }
}

TEST(Probes, DoNotDependOnHowTheRunIsCut) {
  native_states();
  const auto observe = [](u64 budget, size_t arena_bytes, bool tracing) {
    Harness harness({.arena_bytes = arena_bytes, .coverage = true});
    Cpu cpu = Harness::call(workload, kSeed);
    while (harness.run(cpu, {.budget = budget, .trace_accesses = tracing}).reason ==
           Reason::kBudget) {
    }
    u64 digest = 0;
    for (const Access& access : harness.accesses) {
      digest = mix(mix(digest, access.pc),
                   access.address * 4 + access.size * 2 + (access.writes ? 1 : 0));
    }
    return std::pair(harness.edges, digest);
  };
  const auto [edges, accesses] = observe(UINT64_MAX, 64 * kMiB, true);
  EXPECT_GT(edges.size(), 300U);
  EXPECT_NE(accesses, 0U);
  EXPECT_EQ(observe(7, 768 * kKiB, true), std::pair(edges, accesses));
  EXPECT_EQ(observe(UINT64_MAX, 64 * kMiB, false).first, edges);
  EXPECT_EQ(observe(777, 768 * kKiB, false).first, edges);
}

}  // namespace
}  // namespace norn::translator
