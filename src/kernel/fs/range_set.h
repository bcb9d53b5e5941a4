#pragma once

#include <map>
#include <optional>

#include "base/types.h"

namespace norn::kernel {

// A set of offsets, kept as runs that neither overlap nor touch.
class RangeSet {
 public:
  u64 size() const { return size_; }
  u64 count_within(Range range) const;
  // The first run that ends after `offset`.
  std::optional<Range> run_from(u64 offset) const;

  void add(Range range);
  void remove(Range range);

 private:
  std::map<u64, u64> runs_;  // From start to end.
  u64 size_ = 0;
};

}  // namespace norn::kernel
