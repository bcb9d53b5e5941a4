#pragma once

#include <deque>
#include <vector>

#include "base/random.h"
#include "runner/feedback.h"
#include "timeline/timeline.h"

namespace norn::search {

// A timeline that is worth branching from.
struct Parent {
  timeline::Timeline timeline;
  timeline::Moment length = 0;
  timeline::Moment first_rivalry = timeline::kEndOfTime;
  timeline::Moment news = 0;  // When it did the new thing that it is kept for.
  bool failed = false;

  bool has_rivals() const { return first_rivalry < length; }
  // Branches start at only a few moments, so that their snapshots are used again.
  timeline::Moment branch_point_before(timeline::Moment moment) const;
  // Any of them, though more often one that keeps the news.
  timeline::Moment draw_branch_point(Random& random, bool among_rivals) const;
};

class Corpus {
 public:
  void add(Parent parent);
  // The first, which has no interventions.
  const Parent& root() const { return parents_.front(); }
  const Parent& draw(Random& random) const;

 private:
  std::deque<Parent> parents_;
};

// `parent` up to `at`, then `actions`.
timeline::Timeline branch(const timeline::Timeline& parent, timeline::Moment at,
                          std::initializer_list<timeline::Intervention::Action> actions);

}  // namespace norn::search
