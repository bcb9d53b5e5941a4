#include "search/worker_campaign.h"

#include "base/check.h"

namespace norn::search {
namespace {

// Often enough for a live progress line.
constexpr Nanos kFlushPeriod = 50 * kMillisecond;

}  // namespace

WorkerCampaign::WorkerCampaign(const SearchTask& task, const SharedBoard& board,
                               const runner::Runner& runner, const runner::CoordinatorLink& link)
    : task_(task),
      board_(board),
      runner_(runner),
      link_(link),
      on_first_timeline_(task.options.worker == 0) {}

bool WorkerCampaign::next() {
  if (board_->cancelled) return false;
  if (on_first_timeline_) return true;
  if (board_->closed) return false;
  u64 left = board_->timelines_left;
  while (left > 0 && !board_->timelines_left.compare_exchange_weak(left, left - 1)) {
  }
  return left > 0;
}

void WorkerCampaign::report(const timeline::Timeline& timeline, const timeline::Outcome& outcome) {
  using End = timeline::Outcome::End;
  const bool was_first = std::exchange(on_first_timeline_, false);
  if (outcome.end == End::kDiverged) fail("a timeline diverged during the search");
  if (outcome.end == End::kNotStarted) {
    pending_.start_error = outcome.status;
    board_->cancelled = true;
    return flush();
  }
  if (!results::is_finished(outcome)) {
    ++board_->timelines_left;
    return;
  }

  pending_.tally.add(outcome);
  const bool fails = results::fails_any(outcome, task_.ignored);
  if (was_first) pending_.fails_without_faults = fails;
  if (fails && task_.stop_on_failure) board_->closed = true;
  const bool took_new_branch = runner_.feedback().new_edges > 0;
  if (shortlist_.take(outcome, took_new_branch)) {
    pending_.failure = Finding{timeline, outcome, took_new_branch};
  }
  if (since_flush_.lap(kFlushPeriod) || was_first || pending_.failure) flush();
}

void WorkerCampaign::finish() {
  pending_.last = true;
  flush();
}

void WorkerCampaign::flush() {
  pending_.edges_covered = runner_.edges_covered();
  link_.report(pending_);
  pending_ = {};
}

}  // namespace norn::search
