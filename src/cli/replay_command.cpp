#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <csignal>

#include "base/error.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/exit_status.h"
#include "cli/watched_run.h"
#include "results/describe.h"
#include "results/run_folder.h"
#include "runner/image_host.h"
#include "timeline/divergence.h"
#include "timeline/replay_file.h"

namespace norn::cli {
namespace {

// As in `norn replay FILE | head`. The guest then gets SIGPIPE, which is no fault of norn's.
bool output_was_closed() {
  pollfd outputs[] = {{STDOUT_FILENO, 0, 0}, {STDERR_FILENO, 0, 0}};
  poll(outputs, std::size(outputs), 0);
  return ((outputs[0].revents | outputs[1].revents) & POLLERR) != 0;
}

std::string vendor_remark(const timeline::Replay& replay) {
  const std::string vendor = timeline::host_cpu_vendor();
  if (replay.cpu_vendor == vendor) return "";
  return fmt::format(" (it was saved on a {} processor, and this one is {})", replay.cpu_vendor,
                     vendor);
}

void tell_verdict(const timeline::Outcome& outcome) {
  for (const results::Property property : results::kProperties) {
    if (judge(property, outcome) != results::Verdict::kFails) continue;
    write_all(STDERR_FILENO,
              fmt::format("FAILED: {}\n{}", info(property).name,
                          results::indented(describe_failure(property, outcome), "  ")));
  }
  mention_unsupported(outcome.unsupported);
  notice(fmt::format("replayed exactly: digest {:016x}, {} instructions{}", outcome.digest,
                     outcome.instructions,
                     results::fails_any(outcome) ? "" : "; no property fails"));
}

}  // namespace

int run(const ReplayOptions& options) {
  timeline::Replay replay = timeline::load_replay(options.file);
  setup::HostImage image(
      {.store = setup::ContentStore(results::RunFolder::inputs_beside(options.file), 0),
       .pinned = std::move(replay.manifest)});
  runner::ImageHost host(image, [&] { return std::exchange(replay.input, {}); });
  timeline::Outcome outcome;
  try {
    outcome =
        run_watched(options.watch, replay.setup, replay.timeline, replay.outcome.checkpoints, host);
    if (const auto difference = find_divergence(replay.outcome, outcome)) {
      throw InternalError("the replay diverged: " + *difference + vendor_remark(replay));
    }
  } catch (const InternalError&) {
    if (output_was_closed()) return kSignalBase + SIGPIPE;
    throw;
  }
  tell_verdict(outcome);
  return results::fails_any(outcome) ? kPropertyFailed : kPassed;
}

}  // namespace norn::cli
