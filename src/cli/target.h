#pragma once

#include <initializer_list>
#include <string>

#include "cli/options.h"
#include "setup/host_files.h"
#include "timeline/setup.h"

namespace norn::cli {

// Overrides those parts of `setup` for which an option was given.
void apply_options(const TargetOptions& target, timeline::Setup& setup);

// The host's files without norn's outputs, of which the empty ones are not in use.
// Throws UserError if that leaves the command no directory to start in.
setup::HostFiles files_for(const timeline::Setup& setup,
                           std::initializer_list<std::string> outputs);

}  // namespace norn::cli
