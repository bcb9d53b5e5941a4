#pragma once

#include <vector>

#include "base/host_io.h"

namespace norn::runner {

// The cores that this process may use.
std::vector<int> allowed_cores();

// An allowed core with as few of this machine's workers on it as any other, and the current one if
// that will do. A pinned worker cannot move, so norns that run side by side must not pile up.
class CoreClaim {
 public:
  CoreClaim();

  // Binds the calling process to the core.
  void pin() const;

 private:
  int core_ = 0;
  HostFd token_;
};

}  // namespace norn::runner
