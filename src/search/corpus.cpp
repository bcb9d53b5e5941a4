#include "search/corpus.h"

#include <algorithm>

namespace norn::search {
namespace {

using timeline::Moment;

constexpr u64 kBranchPoints = 16;
constexpr size_t kParentsMax = 256;
// A timeline should stay a few kilobytes, and short enough to read.
constexpr size_t kInterventionsMax = 24;

}  // namespace

Moment Parent::branch_point_before(Moment moment) const {
  const Moment origin = has_rivals() && moment >= first_rivalry ? first_rivalry : 0;
  const u64 step = (length - origin) / kBranchPoints + 1;
  return moment - (moment - origin) % step;
}

Moment Parent::draw_branch_point(Random& random, bool among_rivals) const {
  const Moment earliest = among_rivals && has_rivals() ? first_rivalry : 0;
  // Late in a failing timeline its fate is sealed, and every branch would be the same failure.
  if (failed || random.one_in(4)) return earliest;
  const Moment from = random.one_in(2) ? std::max(earliest, news) : earliest;
  return branch_point_before(random.between(std::min(from, length), length));
}

void Corpus::add(Parent parent) {
  if (parent.timeline.interventions.size() > kInterventionsMax) return;
  if (parents_.size() == kParentsMax) parents_.erase(parents_.begin() + 1);
  parents_.push_back(std::move(parent));
}

const Parent& Corpus::draw(Random& random) const {
  if (random.one_in(3)) return root();
  // The later of two, since the newest have been tried least.
  return parents_[std::max(random.below(parents_.size()), random.below(parents_.size()))];
}

timeline::Timeline branch(const timeline::Timeline& parent, Moment at,
                          std::initializer_list<timeline::Intervention::Action> actions) {
  timeline::Timeline child = parent;
  std::erase_if(child.interventions, [at](const auto& past) { return past.at >= at; });
  for (const auto& action : actions) child.interventions.push_back({at, action});
  return child;
}

}  // namespace norn::search
