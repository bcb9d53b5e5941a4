#pragma once

#include <optional>
#include <string>
#include <vector>

#include "results/tally.h"
#include "timeline/setup.h"

namespace norn::results {

struct Counterexample {
  Property property{};
  std::string replay;  // Relative to the run's folder.
  timeline::Outcome outcome;
  std::vector<std::string> output;  // The last lines that its guests printed.
  bool replayed = false;            // False only if the run ended before it could be checked.
};

// All that is known of a search so far.
struct Summary {
  enum class Status : u8 { kInProgress, kCompleted, kCancelled, kIncomplete };

  Status status = Status::kInProgress;
  std::string error;  // Why it is incomplete.
  timeline::Setup setup;
  u64 seed = 0;
  double wall_seconds = 0;
  Tally tally;
  u64 edges_covered = 0;                     // By the worker that covered most.
  std::optional<bool> fails_without_faults;  // Unknown until the first timeline has finished.
  PerProperty<bool> ignored;
  PerProperty<std::optional<double>> first_failure_wall_seconds;
  std::vector<Counterexample> counterexamples;

  bool fails(Property property) const { return tally.counts[property].counterexamples > 0; }
};

}  // namespace norn::results
