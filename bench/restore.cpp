// Times snapshots and restores of the machine alone, beside a plain copy of the same memory.

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <vector>

#include "base/check.h"
#include "base/heap_scope.h"
#include "base/random.h"
#include "machine/host_machine.h"

namespace norn::machine {
namespace {

constexpr u64 kBytes = 32 * kMiB;
constexpr u64 kPages = kBytes / kPageSize;
constexpr u64 kBase = 0x1000'0000'0000;
constexpr int kRounds = 200;
constexpr double kTargetMilliseconds = 2;

struct NoProbes final : translator::Observer {
  void on_edge(Location /*branch*/, bool /*taken*/) override {}
  void on_accesses(std::span<const translator::Access> /*accesses*/) override {}
};

struct OneRegion final : Layout {
  std::optional<Region> region_at(u64 address) const override {
    return range.contains(address) ? std::optional(Region{range, PROT_READ | PROT_WRITE})
                                   : std::nullopt;
  }
  u64 likeness() const override { return range.size(); }

  Range range;
};

template <class Action>
double milliseconds(Action action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

double median(std::vector<double> times) {
  std::ranges::sort(times);
  return times[times.size() / 2];
}

struct Times {
  double restore;
  double snapshot;
};

// The 32 MiB lie in 16 clusters spread over a mapping of `span` bytes. Each round dirties a tenth
// of the pages, scattered, and a tenth of those are others than in the round before. The time
// includes the faults that tracking them costs.
Times measure(HostMachine& machine, u64 span) {
  constexpr u64 kClusters = 16;
  const auto address = [span](u64 page) {
    return kBase + page % kClusters * (span / kClusters) + page / kClusters * kPageSize;
  };
  OneRegion layout;
  layout.range = {kBase, kBase + span};
  SpaceId space{};
  {
    const HeapScope scope(Heap::kState);
    space = machine.create_space(layout);
  }
  for (u64 page = 0; page < kPages; ++page) {
    const u64 mark = page + 1;
    machine.write(space, address(page), &mark, sizeof mark);
  }
  const std::shared_ptr<const Snapshot> snapshot = machine.snapshot();

  Random random;
  std::array<u64, kPages / 10> dirty{};
  for (u64& page : dirty) page = random.below(kPages);
  const auto dirty_some = [&] {
    for (size_t i = 0; i < dirty.size() / 10; ++i)
      dirty[random.below(dirty.size())] = random.below(kPages);
    const u64 junk = random.next();
    for (const u64 page : dirty) machine.write(space, address(page), &junk, sizeof junk);
  };
  std::vector<double> restores(kRounds);
  std::vector<double> snapshots(kRounds);
  for (double& time : restores) {
    time = milliseconds([&] {
      dirty_some();
      machine.restore(*snapshot);
      // A space catches up with a restore when it is next touched.
      u64 word = 0;
      machine.read(space, address(dirty[0]), &word, sizeof word);
      NORN_CHECK(word == dirty[0] + 1);
      machine.go_home();
    });
  }
  for (double& time : snapshots) {
    time = milliseconds([&] {
      dirty_some();
      machine.snapshot();
    });
  }
  {
    const HeapScope scope(Heap::kState);
    machine.destroy_space(space);
  }
  machine.go_home();
  return {median(restores), median(snapshots)};
}

double measure_copy() {
  std::vector<u8> from(kBytes, 1);
  std::vector<u8> to(kBytes);
  std::vector<double> times(kRounds);
  for (double& time : times) {
    time = milliseconds([&] {
      asm volatile("" : : "r"(std::memcpy(to.data(), from.data(), kBytes)) : "memory");
    });
  }
  return median(times);
}

void report(HostMachine& machine) {
  const double copy = measure_copy();
  const Times dense = measure(machine, kBytes);
  const Times sparse = measure(machine, 20 * kGiB * kKiB);
  fmt::print(
      "restore of 32 MiB, a tenth dirty: {:.2f} ms; copying it all {:.2f} ms; {:.2f}x; under {} "
      "ms: {}\n",
      dense.restore, copy, dense.restore / copy, kTargetMilliseconds,
      dense.restore < kTargetMilliseconds ? "met" : "MISSED");
  fmt::print(
      "the same pages in 20 TiB: restore {:.2f} ms, {:.2f}x; snapshot {:.2f} ms beside {:.2f} ms, "
      "{:.2f}x\n",
      sparse.restore, sparse.restore / dense.restore, sparse.snapshot, dense.snapshot,
      sparse.snapshot / dense.snapshot);
  std::fflush(stdout);
}

}  // namespace
}  // namespace norn::machine

int main() {
  norn::machine::HostMachine::start(
      []() -> norn::translator::Observer& { return *new norn::machine::NoProbes; }, false,
      norn::machine::report);
}
