#include "search/hold_sites.h"

#include <algorithm>
#include <cmath>

namespace norn::search {
namespace {

using runner::Site;

// Long enough for many threads to start and gather, yet no more than a busy host's scheduler does.
constexpr Nanos kHoldLimitMin = 20 * kMicrosecond;
constexpr Nanos kHoldLimitMax = 100 * kMillisecond;

// A site that many threads contend for is promising. So is one that is rarely reached, since
// random preemption would never land there, and an unlocked access, which nothing orders.
double promise(const Site& site) {
  const double contention = std::log2(1.0 + site.rivals);
  const double rarity = 1 / std::log2(2.0 + static_cast<double>(site.arrivals) / site.rivals);
  return contention * rarity * (site.is_call || site.is_atomic ? 0.5 : 1);
}

timeline::Hold draw_hold(const Site& site, u64 trial, Random& random) {
  timeline::Hold hold{.site = site.location};
  // The first trial gathers everyone; after that, gathering and stalling one thread alternate.
  if (trial % 2 == 0) {
    const bool everyone = trial == 0 || random.one_in(2);
    hold.capacity = everyone ? UINT32_MAX : random.log_between(2, std::max(site.rivals, 2U));
    hold.gather = everyone ? 0 : hold.capacity;
    hold.limit = trial == 0 ? kHoldLimitMax : random.log_between(kMillisecond, kHoldLimitMax);
    hold.singly = trial == 0 || !random.one_in(3);
  } else {
    hold.limit = random.log_between(kHoldLimitMin, kHoldLimitMax);
  }
  hold.split = site.is_splittable && (trial % 4 == 1 || (trial > 1 && random.one_in(2)));
  if (trial > 1 && random.one_in(2)) {
    hold.skip =
        random.one_in(2) ? random.below(site.arrivals) : random.log_between(1, site.arrivals) - 1;
  }
  return hold;
}

}  // namespace

size_t HoldSites::learn(const Parent& parent, const std::vector<Site>& sites) {
  const auto shared = std::make_shared<const Parent>(parent);
  const double now = queue_.empty() ? 0 : queue_.begin()->first;
  const size_t known = candidates_.size();
  for (const Site& site : sites) {
    const auto [entry, is_new] = candidates_.try_emplace(site.location, Candidate{site, shared});
    if (is_new) queue_.emplace(now + 0.5 / promise(site), &entry->second);
  }
  return candidates_.size() - known;
}

HoldSites::Trial HoldSites::next_trial(Random& random) {
  const auto [due, candidate] = *queue_.begin();
  queue_.erase(queue_.begin());
  const Site& site = candidate->site;
  queue_.emplace(due + 1 / promise(site), candidate);

  // Under new draws another thread may get there sooner, so at times start from the very beginning.
  const Parent& parent = *candidate->parent;
  const u64 trial = candidate->trials++;
  const timeline::Moment before = parent.failed || (trial > 0 && random.one_in(4))
                                      ? std::min(site.first_reached, parent.first_rivalry)
                                      : site.first_reached;
  const timeline::Moment at = parent.branch_point_before(before);
  const timeline::Reseed reseed{draw_bit(timeline::DrawKind::kSchedule), random.next()};
  return {branch(parent.timeline, at, {reseed, draw_hold(site, trial, random)}), at};
}

}  // namespace norn::search
