#include "results/selection.h"

#include <algorithm>
#include <set>

#include "base/hash.h"

namespace norn::results {
namespace {

u64 hash_stack(const timeline::ThreadReport& thread) {
  u64 hash = 0;
  for (const timeline::Frame& frame : thread.stack) {
    // An address outside any file differs with the memory layout.
    if (!frame.module.empty()) hash = mix(hash64(frame.module, hash), frame.offset);
  }
  return hash;
}

}  // namespace

u64 failure_kind(Property property, const timeline::Outcome& outcome) {
  if (property == Property::kNoCrashes) {
    const timeline::Crash& first = outcome.crashes.at(0);
    return mix(hash_stack(first.thread), first.signal);
  }
  u64 kind = mix(static_cast<u64>(outcome.end), outcome.status);
  if (outcome.end == timeline::Outcome::End::kDeadlock) {
    std::set<u64> stacks;
    for (const timeline::ThreadReport& thread : outcome.threads) stacks.insert(hash_stack(thread));
    for (const u64 stack : stacks) kind = mix(kind, stack);
  }
  return kind;
}

bool Selection::take(Property property, const timeline::Outcome& outcome) {
  std::vector<u64>& kinds = kinds_[property];
  if (kinds.size() == kKeptMax || judge(property, outcome) != Verdict::kFails) return false;
  const u64 kind = failure_kind(property, outcome);
  if (kinds.size() >= kAlwaysKept && std::ranges::count(kinds, kind) != 0) return false;
  kinds.push_back(kind);
  return true;
}

}  // namespace norn::results
