#pragma once

#include <span>

#include "cli/options.h"
#include "runner/host.h"
#include "timeline/outcome.h"
#include "timeline/setup.h"

namespace norn::cli {

// Runs one timeline with its output on ours, and writes its statistics.
timeline::Outcome run_watched(const WatchOptions& watch, const timeline::Setup& setup,
                              const timeline::Timeline& timeline,
                              const std::vector<timeline::Checkpoint>& expected,
                              runner::Host& host);

// Names these on standard error, if there are any.
void mention_unsupported(std::span<const timeline::Unsupported> calls);

}  // namespace norn::cli
