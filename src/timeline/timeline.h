#pragma once

#include <variant>
#include <vector>

#include "base/location.h"
#include "base/types.h"

namespace norn::timeline {

// Exact replay needs the same number. Raise it with any change that alters a digest.
constexpr u32 kSimulationVersion = 1;

// A point in a timeline: the first instruction boundary at which this many have run in all.
using Moment = u64;
constexpr Moment kEndOfTime = UINT64_MAX;

// Each kind of draw has its own stream for each actor.
enum class DrawKind : u8 { kSchedule, kLatency, kEntropy };
constexpr u32 draw_bit(DrawKind kind) { return 1U << static_cast<u32>(kind); }
constexpr u32 kAllDraws = 0b111;

// From here on, these kinds of draw come from a new seed.
struct Reseed {
  u32 kinds = kAllDraws;
  u64 seed = 0;

  bool operator==(const Reseed&) const = default;
};

// From here on, threads take turns in a drawn order, each for about this many instructions.
struct Shuffle {
  u64 slice_instructions = 0;

  bool operator==(const Shuffle&) const = default;
};

// From here on, each thread has a priority drawn from `seed`, and the highest runnable one runs.
struct Prioritize {
  u64 seed = 0;

  bool operator==(const Prioritize&) const = default;
};

// The running thread drops below all others.
struct Demote {
  bool operator==(const Demote&) const = default;
};

// Threads that reach `site` wait there. All go on once `gather` of them wait, or `limit` after the
// first arrived. The hold then ends.
struct Hold {
  Location site;
  bool split = false;  // Wait between the load and the store of a read-modify-write.
  u64 skip = 0;        // This many arrivals pass first.
  u32 capacity = 1;    // Once this many wait, later arrivals pass.
  u32 gather = 0;      // 0 for no such release.
  Nanos limit = 0;
  bool singly = false;  // Each released thread has a turn to itself, in the order of arrival.

  bool operator==(const Hold&) const = default;
};

struct Intervention {
  using Action = std::variant<Reseed, Shuffle, Prioritize, Demote, Hold>;

  Moment at = 0;
  Action action;

  bool operator==(const Intervention&) const = default;
};

// Every choice of one run.
struct Timeline {
  u64 seed = 0;
  std::vector<Intervention> interventions;  // In order of `at`.

  bool operator==(const Timeline&) const = default;
};

}  // namespace norn::timeline
