#pragma once

#include <vector>

#include "timeline/outcome.h"
#include "timeline/setup.h"

namespace norn::runner {
class Runner;
}

namespace norn::search {

// A worker's view of the coordinator.
class Campaign {
 public:
  virtual ~Campaign() = default;

  // Whether to give up the timeline that is running. Cheap enough to ask often.
  virtual bool cancelled() = 0;
  // Claims the right to run one more timeline; false once the search is over.
  virtual bool next() = 0;
  // The result of a claimed timeline, which differs from all others of the search.
  virtual void report(const timeline::Timeline& timeline, const timeline::Outcome& outcome) = 0;

  // Timelines that did something new, to and from the other workers.
  virtual void share(const timeline::Timeline& timeline) = 0;
  virtual std::vector<timeline::Timeline> take_shared() = 0;
};

struct SearchOptions {
  u64 seed = 0;    // The whole search's.
  u32 worker = 0;  // Worker 0 first reports the timeline free of faults: `seed`, no interventions.
};

// One worker's loop: pick a moment, try something, keep what is new.
void search(runner::Runner& runner, const timeline::Setup& setup, const SearchOptions& options,
            Campaign& campaign);

}  // namespace norn::search
