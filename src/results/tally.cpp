#include "results/tally.h"

namespace norn::results {

void Tally::add(const timeline::Outcome& outcome) {
  if (!is_finished(outcome)) return;
  ++timelines;
  if (fails_any(outcome)) ++failing_timelines;
  virtual_microseconds += outcome.time / kMicrosecond;
  for (const Property property : kProperties) {
    const Verdict verdict = judge(property, outcome);
    if (verdict == Verdict::kHolds) ++counts[property].examples;
    if (verdict == Verdict::kFails) ++counts[property].counterexamples;
  }
  for (const auto& [what, count] : outcome.unsupported) unsupported[what] += count;
}

void Tally::add(const Tally& other) {
  timelines += other.timelines;
  failing_timelines += other.failing_timelines;
  virtual_microseconds += other.virtual_microseconds;
  for (const Property property : kProperties) {
    counts[property].examples += other.counts[property].examples;
    counts[property].counterexamples += other.counts[property].counterexamples;
  }
  for (const auto& [what, count] : other.unsupported) unsupported[what] += count;
}

std::vector<timeline::Unsupported> Tally::unsupported_list() const {
  std::vector<timeline::Unsupported> list;
  list.reserve(unsupported.size());
  for (const auto& [what, count] : unsupported) list.push_back({what, count});
  return list;
}

}  // namespace norn::results
