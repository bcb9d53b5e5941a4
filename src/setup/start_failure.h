#pragma once

#include <string>

#include "setup/host_files.h"
#include "timeline/setup.h"

namespace norn::setup {

// One line on why the command's execve failed with `error`, after a look at the file on the host.
std::string explain_start_failure(const timeline::Setup& setup, const HostFiles& files, int error);

}  // namespace norn::setup
