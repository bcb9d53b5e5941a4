#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <random>

#include "base/error.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/exit_status.h"
#include "cli/search_display.h"
#include "cli/target.h"
#include "cli/units.h"
#include "results/junit.h"
#include "search/host_share.h"
#include "setup/command.h"
#include "setup/host_image.h"
#include "setup/start_failure.h"

namespace norn::cli {
namespace {

using results::RunFolder;
using results::RunState;

constexpr Nanos kDefaultDuration = kMinute;
constexpr Nanos kDefaultUntil = 15 * kMinute;
constexpr std::string_view kDefaultFaults = "legacy";

// The part of --max-disk that copies of inputs leave for results and .norn files, which are small.
constexpr u64 kResultBytesReserved = kMiB;

results::PerProperty<bool> matching_properties(const std::vector<std::string>& patterns) {
  results::PerProperty<bool> matching;
  for (const std::string& pattern : patterns) {
    const RE2 expression(pattern, RE2::Quiet);
    if (!expression.ok()) throw UserError("--ignore-property: " + expression.error());
    bool matches_any = false;
    for (const results::Property property : results::kProperties) {
      if (!RE2::PartialMatch(info(property).name, expression)) continue;
      matching[property] = true;
      matches_any = true;
    }
    if (!matches_any) notice(fmt::format("--ignore-property '{}' matches no property", pattern));
  }
  return matching;
}

RunState new_state(const TargetOptions& target) {
  timeline::Setup setup = setup::command_setup(target.command, target.variables);
  setup.until = kDefaultUntil;
  setup.faults = setup::parse_faults(kDefaultFaults);
  apply_options(target, setup);
  // 32 bits are short enough to type, and exact in any reader of JSON.
  return {{.setup = setup, .seed = target.seed.value_or(std::random_device()())}};
}

// A resumed run keeps its setup. Options may repeat it, but not change it.
RunState resumed_state(const RunFolder& folder, const TestOptions& options) {
  RunState state = folder.read_state();
  const TargetOptions& target = options.target;
  const timeline::Setup& kept = state.summary.setup;
  timeline::Setup asked = kept;
  apply_options(target, asked);
  if (!target.command.empty()) asked.arguments = target.command;
  if (!target.variables.empty()) {
    asked.environment = setup::command_setup({}, target.variables).environment;
  }
  if (asked != kept || target.seed.value_or(state.summary.seed) != state.summary.seed) {
    throw UserError(fmt::format("{} was run with another command, seed or setup: leave them out",
                                folder.path()));
  }
  if (!options.out.empty() && canonical_path(options.out) != canonical_path(folder.path())) {
    throw UserError("--resume adds to the folder that it names, so it cannot go with --out");
  }
  return state;
}

search::Budget budget_of(const TestOptions& options) {
  search::Budget budget{.stop_on_failure = options.stop_on_failure};
  const search::HostShare share = search::host_share();
  budget.workers = options.workers.value_or(share.cores);
  budget.memory_bytes = share.memory_bytes;
  budget.duration = options.duration.value_or(options.timelines ? kNever : kDefaultDuration);
  budget.timelines = options.timelines.value_or(budget.timelines);
  return budget;
}

int exit_status_of(const results::Summary& summary) {
  if (summary.tally.timelines == 0) return kInconclusive;
  const auto counts_as_failed = [&](results::Property property) {
    return summary.fails(property) && !summary.ignored[property];
  };
  return std::ranges::any_of(results::kProperties, counts_as_failed) ? kPropertyFailed : kPassed;
}

void mention_not_copied(const std::vector<std::string>& paths) {
  if (paths.empty()) return;
  notice(
      fmt::format("the run had no room for a copy of {}{}, so a change to it breaks replays; "
                  "see --max-disk",
                  paths[0], paths.size() > 1 ? fmt::format(" and {} more", paths.size() - 1) : ""));
}

void search_into(const RunFolder& folder, RunState& state, const TestOptions& options) {
  const timeline::Setup& setup = state.summary.setup;
  const setup::HostFiles files = files_for(setup, {folder.path(), options.junit});
  const u64 room = options.disk_bytes_max - std::min(options.disk_bytes_max, kResultBytesReserved);
  setup::HostImage image({files, setup::ContentStore(folder.inputs(), room), state.manifest});

  const search::Budget budget = budget_of(options);
  SearchDisplay display(state.summary, folder.path());
  display.begin(budget);
  try {
    coordinate(budget, folder, state, image, display);
  } catch (const search::StartFailure& failure) {
    throw UserError(setup::explain_start_failure(setup, files, failure.error));
  }
  display.end();
  mention_not_copied(image.not_copied());
}

void write_junit(const TestOptions& options, const RunFolder& folder, const RunState& state) {
  if (options.junit.empty()) return;
  write_file(options.junit, junit_xml(state.summary, folder.path()), Readers::kAnyone);
}

}  // namespace

int run(const TestOptions& options) {
  const results::PerProperty<bool> ignored = matching_properties(options.ignored_properties);
  const bool resuming = !options.resume.empty();
  RunState state = resuming ? RunState{} : new_state(options.target);
  const RunFolder folder =
      resuming ? RunFolder::resume(options.resume) : RunFolder::create(options.out);
  if (resuming) state = resumed_state(folder, options);
  if (!options.ignored_properties.empty()) state.summary.ignored = ignored;

  try {
    if (!options.junit.empty()) require_writable(options.junit);
    search_into(folder, state, options);
  } catch (const UserError&) {
    if (!resuming && state.summary.tally.timelines == 0) folder.discard();
    throw;
  } catch (const InternalError&) {
    write_junit(options, folder, state);
    throw;
  }
  write_junit(options, folder, state);
  return exit_status_of(state.summary);
}

}  // namespace norn::cli
