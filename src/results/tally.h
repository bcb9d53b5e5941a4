#pragma once

#include <map>
#include <string>

#include "results/properties.h"

namespace norn::results {

// Counts over finished timelines. They are whole numbers, so the order of adding changes nothing.
struct Tally {
  struct Counts {
    u64 examples = 0;
    u64 counterexamples = 0;
  };

  u64 timelines = 0;
  u64 failing_timelines = 0;
  u64 virtual_microseconds = 0;
  PerProperty<Counts> counts;
  std::map<std::string, u64> unsupported;

  void add(const timeline::Outcome& outcome);
  void add(const Tally& other);

  std::vector<timeline::Unsupported> unsupported_list() const;
};

}  // namespace norn::results
