#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "results/run_folder.h"
#include "results/selection.h"
#include "search/shortlist.h"

namespace norn::setup {
class HostImage;
}

namespace norn::search {

// Chooses the failures to keep, replays each cold in a new worker, and saves it. It never waits,
// so the search goes on meanwhile.
class FailureKeeper {
 public:
  using OnSaved = std::function<void(const results::Counterexample&)>;

  // Saved failures are added to `summary`.
  FailureKeeper(const results::RunFolder& folder, results::Summary& summary,
                setup::HostImage& image, OnSaved on_saved);
  ~FailureKeeper();

  void offer(const Finding& finding);

  bool idle() const { return waiting_.empty(); }
  // Call `serve` whenever one of these is readable.
  std::vector<int> descriptors() const;
  // Throws InternalError if a replay diverges.
  void serve();

  // Saves the failures that are still waiting, marked as not replayed.
  void give_up();

 private:
  class ColdReplay;

  void start_next();
  // Keeps the first one waiting for each property that wants it.
  void settle_first(const timeline::Manifest& manifest, results::Counterexample counterexample);
  void write_first(const std::string& name, const timeline::Outcome& outcome,
                   const timeline::Manifest& manifest) const;

  const results::RunFolder& folder_;
  results::Summary& summary_;
  setup::HostImage& image_;
  OnSaved on_saved_;
  Shortlist shortlist_;
  results::Selection selection_;
  std::deque<Finding> waiting_;
  std::unique_ptr<ColdReplay> replay_;  // Of the first one waiting.
};

}  // namespace norn::search
