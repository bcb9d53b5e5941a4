#pragma once

#include "kernel/abi/types.h"

namespace norn::kernel {

class Task;

// A thread is always on the first processor that it may use.
u32 current_processor(const Task& task);
void set_affinity(Task& task, u64 mask);

// rseq(2).
Status register_rseq(Task& task, GuestBytes area, u32 size, int flags, u32 signature);
// After a preemption or before a signal: leaves the restartable sequence that the task is in.
void abort_rseq(Task& task);

}  // namespace norn::kernel
