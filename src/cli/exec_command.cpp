#include <unistd.h>

#include <cerrno>

#include "base/error.h"
#include "base/random.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/exit_status.h"
#include "cli/target.h"
#include "cli/watched_run.h"
#include "results/describe.h"
#include "runner/image_host.h"
#include "setup/command.h"
#include "setup/start_failure.h"
#include "timeline/replay_file.h"

namespace norn::cli {
namespace {

using End = timeline::Outcome::End;

// With `thread_pause` and no search to aim it, threads are cut off after a drawn number of
// instructions: from a few calls' worth to about a tenth of a millisecond.
constexpr u64 kSliceInstructionsMin = 100;
constexpr u64 kSliceInstructionsMax = 100'000;

timeline::Timeline timeline_for(const timeline::Setup& setup, u64 seed) {
  timeline::Timeline timeline{seed};
  if (!setup.faults.empty()) {
    const u64 slice = Random(seed).log_between(kSliceInstructionsMin, kSliceInstructionsMax);
    timeline.interventions.push_back({0, timeline::Shuffle{slice}});
  }
  return timeline;
}

void tell(results::Property property, timeline::Outcome outcome) {
  outcome.unsupported.clear();  // They have had a line of their own.
  write_all(STDERR_FILENO, results::indented(describe_failure(property, outcome), "norn: "));
}

int exit_status_of(const timeline::Outcome& outcome) {
  switch (outcome.end) {
    case End::kExited:
      return outcome.status;
    case End::kKilled:
      // A shell tells a person of a crash, and would take our exit status for an ordinary one.
      if (isatty(STDERR_FILENO) != 0) tell(results::Property::kNoCrashes, outcome);
      return kSignalBase + outcome.status;
    case End::kDeadlock:
    case End::kTimeLimit:
      tell(results::Property::kCommandsFinish, outcome);
      return kNeverFinished;
    default:
      throw InternalError("the timeline was cut short");
  }
}

}  // namespace

int run(const ExecOptions& options) {
  timeline::Replay record{setup::command_setup(options.target.command, options.target.variables)};
  apply_options(options.target, record.setup);
  record.setup.input_mode = setup::input_mode_of(STDIN_FILENO);
  record.timeline = timeline_for(record.setup, options.target.seed.value_or(0));
  const bool saving = !options.save.empty();
  if (saving) require_writable(options.save);

  const setup::HostFiles files = files_for(record.setup, {options.watch.stats, options.save});
  setup::HostImage image({.files = files});
  runner::ImageHost host(image, [&] {
    std::string bytes = read_some(STDIN_FILENO);
    if (saving) record.input += bytes;
    return bytes;
  });
  record.outcome = run_watched(options.watch, record.setup, record.timeline, {}, host);
  const timeline::Outcome& outcome = record.outcome;

  if (outcome.end == End::kNotStarted) {
    notice(setup::explain_start_failure(record.setup, files, outcome.status));
    return outcome.status == ENOENT ? kNotFound : kCannotExecute;
  }
  mention_unsupported(outcome.unsupported);
  if (saving) {
    record.manifest = image.manifest();
    save_replay(options.save, record);
  }
  return exit_status_of(outcome);
}

}  // namespace norn::cli
