#pragma once

#include <vector>

#include "results/properties.h"

namespace norn::results {

// Equal for failures that are probably one bug: the same signal at the same place, say.
u64 failure_kind(Property property, const timeline::Outcome& outcome);

// Decides which counterexamples are worth keeping: a property's first few, and after those the
// first of each new kind, so that a common bug does not hide a rare one.
class Selection {
 public:
  static constexpr size_t kAlwaysKept = 3;
  // Each costs a cold replay, and nobody reads more.
  static constexpr size_t kKeptMax = 12;

  // Whether the outcome fails the property and should be kept. If so, it is remembered.
  bool take(Property property, const timeline::Outcome& outcome);

 private:
  PerProperty<std::vector<u64>> kinds_;
};

}  // namespace norn::results
