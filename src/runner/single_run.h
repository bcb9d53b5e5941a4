#pragma once

#include <vector>

#include "runner/protocol.h"

// The job of running one timeline from its first instruction.
namespace norn::runner {

struct SingleRun {
  timeline::Timeline timeline;
  std::vector<timeline::Checkpoint> expected;
  // Afterwards, check that this many snapshots at seeded moments all lead to the same outcome.
  u32 snapshots_to_check = 0;
};

struct SingleRunReport {
  timeline::Outcome outcome;
  u64 edges_covered = 0;
};

// In the coordinator.
Job single_run_job(const timeline::Setup& setup, const RunnerOptions& options,
                   const SingleRun& task);
// Does such a job in a new worker, and waits for it.
SingleRunReport run_in_worker(const Job& job, Host& host);

// In the worker.
SingleRunReport perform(Runner& runner, const SingleRun& task);

}  // namespace norn::runner
