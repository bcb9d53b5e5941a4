#include "cli/watched_run.h"

#include <unistd.h>

#include "base/host_io.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "results/describe.h"
#include "results/json.h"
#include "runner/single_run.h"

namespace norn::cli {

timeline::Outcome run_watched(const WatchOptions& watch, const timeline::Setup& setup,
                              const timeline::Timeline& timeline,
                              const std::vector<timeline::Checkpoint>& expected,
                              runner::Host& host) {
  if (!watch.stats.empty()) require_writable(watch.stats);
  const runner::RunnerOptions options{.coverage = watch.coverage,
                                      .output_fd = STDOUT_FILENO,
                                      .error_fd = STDERR_FILENO,
                                      .strace_fd = watch.strace ? STDERR_FILENO : -1,
                                      .single_run = watch.snapshots_to_check == 0};
  const Stopwatch clock;
  runner::SingleRunReport report = runner::run_in_worker(
      runner::single_run_job(setup, options, {timeline, expected, watch.snapshots_to_check}), host);
  if (!watch.stats.empty()) {
    const auto edges = watch.coverage ? std::optional(report.edges_covered) : std::nullopt;
    write_file(watch.stats,
               results::stats_json(report.outcome, results::to_seconds(clock.elapsed()), edges),
               Readers::kAnyone);
  }
  return std::move(report.outcome);
}

void mention_unsupported(std::span<const timeline::Unsupported> calls) {
  if (!calls.empty()) notice("unsupported calls: " + results::describe(calls));
}

}  // namespace norn::cli
