#pragma once

namespace norn::cli {

// Throws UserError, naming what is missing, unless this machine can run guests.
void require_capable_host();

}  // namespace norn::cli
