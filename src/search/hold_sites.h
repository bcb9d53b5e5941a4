#pragma once

#include <map>
#include <memory>
#include <vector>

#include "search/corpus.h"

namespace norn::search {

// The places where holding threads may change the outcome, and how often each has been tried.
class HoldSites {
 public:
  // `sites` were seen in `parent`. Returns how many are new.
  size_t learn(const Parent& parent, const std::vector<runner::Site>& sites);
  bool empty() const { return queue_.empty(); }

  // A branch with a hold at the site whose turn it is.
  struct Trial {
    timeline::Timeline timeline;
    timeline::Moment at = 0;
  };
  Trial next_trial(Random& random);

 private:
  struct Candidate {
    runner::Site site;
    std::shared_ptr<const Parent> parent;
    u64 trials = 0;
  };

  std::map<Location, Candidate> candidates_;
  // By when each is next due. A promising site comes round more often.
  std::multimap<double, Candidate*> queue_;
};

}  // namespace norn::search
