#pragma once

#include "kernel/procfs/node.h"

namespace norn::kernel::procfs {

// The entries of /proc/sys.
extern const Node kSysctls[4];

}  // namespace norn::kernel::procfs
