#pragma once

#include "base/stopwatch.h"
#include "runner/coordinator_link.h"
#include "search/search_job.h"

namespace norn::search {

// A worker's side of a search. Most timelines cost it no system call: it counts them itself, and
// reports at once only what the coordinator may act on.
class WorkerCampaign : public Campaign {
 public:
  WorkerCampaign(const SearchTask& task, const SharedBoard& board, const runner::Runner& runner,
                 const runner::CoordinatorLink& link);

  bool cancelled() override { return board_->cancelled; }
  bool next() override;
  void report(const timeline::Timeline& timeline, const timeline::Outcome& outcome) override;

  // Workers search independently.
  void share(const timeline::Timeline& /*timeline*/) override {}
  std::vector<timeline::Timeline> take_shared() override { return {}; }

  // Sends the last report.
  void finish();

 private:
  void flush();

  SearchTask task_;
  const SharedBoard& board_;
  const runner::Runner& runner_;
  const runner::CoordinatorLink& link_;
  bool on_first_timeline_;  // The one free of faults.
  Shortlist shortlist_;
  SearchReport pending_;
  Stopwatch since_flush_;
};

}  // namespace norn::search
