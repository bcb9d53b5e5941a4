#include "runner/snapshot_cache.h"

#include <algorithm>
#include <span>

namespace norn::runner {
namespace {

// `find` looks at them all, which at this number still costs less than a restore.
constexpr size_t kEntriesMax = 1024;

std::span<const timeline::Intervention> before(const timeline::Timeline& timeline,
                                               timeline::Moment moment) {
  const auto& all = timeline.interventions;
  return {all.begin(), std::ranges::lower_bound(all, moment, {}, &timeline::Intervention::at)};
}

}  // namespace

const SnapshotCache::Entry* SnapshotCache::find(const timeline::Timeline& timeline,
                                                timeline::Moment latest) {
  auto best = entries_.end();
  for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
    if (entry->moment <= latest && (best == entries_.end() || entry->moment > best->moment) &&
        entry->past.seed == timeline.seed &&
        std::ranges::equal(entry->past.interventions, before(timeline, entry->moment))) {
      best = entry;
    }
  }
  if (best == entries_.end()) return nullptr;
  entries_.splice(entries_.begin(), entries_, best);
  return &*best;
}

void SnapshotCache::add(const timeline::Timeline& timeline, timeline::Moment moment) {
  const Entry* latest = find(timeline, moment);
  if (latest != nullptr && latest->moment == moment) return;
  const auto past = before(timeline, moment);
  std::shared_ptr<const machine::Snapshot> snapshot = machine_.snapshot();
  entries_.push_front({{timeline.seed, {past.begin(), past.end()}}, moment, std::move(snapshot)});
  while (entries_.size() > 1 &&
         (entries_.size() > kEntriesMax || machine_.stored_bytes() > budget_bytes_)) {
    entries_.pop_back();
  }
}

}  // namespace norn::runner
