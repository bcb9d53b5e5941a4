#include "kernel/fs/range_set.h"

namespace norn::kernel {
namespace {

auto first_ending_after(auto& runs, u64 offset) {
  auto run = runs.upper_bound(offset);
  return run != runs.begin() && std::prev(run)->second > offset ? std::prev(run) : run;
}

}  // namespace

u64 RangeSet::count_within(Range range) const {
  u64 count = 0;
  auto run = first_ending_after(runs_, range.start);
  for (; run != runs_.end() && run->first < range.end; ++run) {
    count += range.intersect({run->first, run->second}).size();
  }
  return count;
}

std::optional<Range> RangeSet::run_from(u64 offset) const {
  const auto run = first_ending_after(runs_, offset);
  if (run == runs_.end()) return std::nullopt;
  return Range{run->first, run->second};
}

void RangeSet::add(Range range) {
  if (range.empty()) return;
  size_ += range.size() - count_within(range);
  auto next = runs_.upper_bound(range.start);
  const bool extends = next != runs_.begin() && std::prev(next)->second >= range.start;
  u64& end = (extends ? std::prev(next) : runs_.emplace_hint(next, range.start, range.end))->second;
  end = std::max(end, range.end);
  for (; next != runs_.end() && next->first <= end; next = runs_.erase(next)) {
    end = std::max(end, next->second);
  }
}

void RangeSet::remove(Range range) {
  if (range.empty()) return;
  size_ -= count_within(range);
  auto run = first_ending_after(runs_, range.start);
  while (run != runs_.end() && run->first < range.end) {
    const Range old{run->first, run->second};
    run = runs_.erase(run);
    if (old.start < range.start) runs_.emplace_hint(run, old.start, range.start);
    if (old.end > range.end) runs_.emplace_hint(run, range.end, old.end);
  }
}

}  // namespace norn::kernel
