#pragma once

#include <optional>

#include "kernel/task/process.h"

namespace norn::kernel {

struct WaitRequest {
  enum class Scope : u8 { kAll, kProcess, kGroup };

  Scope scope = Scope::kAll;
  Pid id = 0;
  int options = 0;  // As waitid takes them.
};

struct ChildEvent {
  siginfo_t info;
  CpuUsage usage;

  // The form that wait4 gives.
  int wait_status() const;
};

// Nothing if WNOHANG is set and no child has changed.
Result<std::optional<ChildEvent>> wait_for_child(Task& task, const WaitRequest& request);

rusage to_rusage(const CpuUsage& usage, u64 resident_bytes);

}  // namespace norn::kernel
