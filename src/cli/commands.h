#pragma once

#include "cli/options.h"

// Each command returns norn's exit status, or throws.
namespace norn::cli {

int run(const ExecOptions& options);
int run(const TestOptions& options);
int run(const ReplayOptions& options);

}  // namespace norn::cli
