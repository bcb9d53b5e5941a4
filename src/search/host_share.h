#pragma once

#include <string>

#include "base/types.h"

namespace norn::search {

struct HostShare {
  u32 cores = 1;
  u64 memory_bytes = 0;
};

// What this process may use. A container often sees every core and byte of a large machine, but
// has a quota of far fewer.
HostShare host_share();

// Narrows a share to the limits in a control group's folder and those above it, up to `root`.
HostShare within_control_group(HostShare share, const std::string& root, std::string group);

}  // namespace norn::search
