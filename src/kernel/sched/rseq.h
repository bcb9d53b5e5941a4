#pragma once

#include "kernel/abi/types.h"

namespace norn::kernel {

class Task;

// rseq(2). Every thread is on processor 0.
Status register_rseq(Task& task, GuestBytes area, u32 size, int flags, u32 signature);
// After a preemption or before a signal: leaves the restartable sequence that the task is in.
void abort_rseq(Task& task);

}  // namespace norn::kernel
