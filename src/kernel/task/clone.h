#pragma once

#include "kernel/abi/types.h"

namespace norn::kernel {

class Task;

struct CloneRequest {
  u64 flags = 0;
  int exit_signal = 0;
  u64 stack_pointer = 0;
  u64 tls = 0;
  GuestPtr<Pid> parent_tid;
  GuestPtr<Pid> child_tid;
  GuestPtr<Fd> pidfd;
};

// Starts a thread or process, and returns its id. For CLONE_VFORK it also waits.
Result<Pid> clone_task(Task& parent, const CloneRequest& request);

}  // namespace norn::kernel
