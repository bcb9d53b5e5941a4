#include "runner/single_run.h"

#include <fmt/core.h>

#include <set>

#include "base/check.h"
#include "base/random.h"
#include "runner/worker_process.h"
#include "timeline/divergence.h"

namespace norn::runner {
namespace {

void check_snapshots(Runner& runner, const SingleRun& task, const timeline::Outcome& first) {
  const auto expect_same = [&](RunRequest request, const std::string& how) {
    request.expected = first.checkpoints;
    if (const auto difference = find_divergence(first, runner.run(task.timeline, request))) {
      fail(fmt::format("the timeline diverged {}: {}", how, *difference));
    }
  };

  Random random(task.timeline.seed);
  std::vector<timeline::Moment> drawn(task.snapshots_to_check);
  for (timeline::Moment& moment : drawn) moment = random.between(1, first.instructions - 1);
  const std::set<timeline::Moment> distinct(drawn.begin(), drawn.end());
  const std::vector<timeline::Moment> rising(distinct.begin(), distinct.end());

  expect_same({.snapshot_at = rising, .cold = true}, "when run again to take snapshots");
  // In the order drawn, so that restores go both forwards and backwards.
  for (const timeline::Moment moment : drawn) {
    expect_same({.resume_by = moment}, fmt::format("from the snapshot at instruction {}", moment));
  }
}

}  // namespace

Job single_run_job(const timeline::Setup& setup, const RunnerOptions& options,
                   const SingleRun& task) {
  return {setup, options, Job::Kind::kSingleRun, codec::encode(task)};
}

SingleRunReport run_in_worker(const Job& job, Host& host) {
  WorkerProcess worker(job, host);
  // The two take turns, and waking a process on another core costs ten times as much.
  worker.core().pin();
  while (true) {
    if (auto report = worker.serve<SingleRunReport>()) return *std::move(report);
  }
}

SingleRunReport perform(Runner& runner, const SingleRun& task) {
  SingleRunReport report{runner.run(task.timeline, {.expected = task.expected, .cold = true}),
                         runner.edges_covered()};
  if (task.snapshots_to_check > 0 && report.outcome.instructions > 1) {
    check_snapshots(runner, task, report.outcome);
  }
  return report;
}

}  // namespace norn::runner
