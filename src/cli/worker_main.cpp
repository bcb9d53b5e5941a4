// A worker: started by the launcher, it takes one job from its coordinator and does it.

#include "base/check.h"
#include "runner/coordinator_link.h"
#include "runner/single_run.h"
#include "search/worker_campaign.h"

namespace norn::cli {
namespace {

using runner::Runner;

template <class Task>
Task task_of(const runner::Job& job) {
  std::optional<Task> task = codec::decode<Task>(job.task);
  if (!task) fail("a worker cannot read its job: are norn's programs from one build?");
  return *std::move(task);
}

[[noreturn]] void do_single_run(const runner::Job& job, runner::CoordinatorLink& link) {
  const auto task = task_of<runner::SingleRun>(job);
  Runner::host(job.setup, link, job.options,
               [&](Runner& runner) { link.report(perform(runner, task)); });
}

[[noreturn]] void do_search(const runner::Job& job, runner::CoordinatorLink& link) {
  const auto task = task_of<search::SearchTask>(job);
  const search::SharedBoard board{HostFd(runner::kAttachedFd)};
  Runner::host(job.setup, link, job.options, [&](Runner& runner) {
    search::WorkerCampaign campaign(task, board, runner, link);
    search::search(runner, job.setup, task.options, campaign);
    campaign.finish();
  });
}

}  // namespace
}  // namespace norn::cli

int main() {
  norn::runner::CoordinatorLink link;
  const norn::runner::Job job = link.receive_job();
  if (job.kind == norn::runner::Job::Kind::kSearch) norn::cli::do_search(job, link);
  norn::cli::do_single_run(job, link);
}
