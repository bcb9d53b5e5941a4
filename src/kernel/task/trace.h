#pragma once

#include "kernel/abi/types.h"

namespace norn::kernel {

class Process;
class Task;

// As much of ptrace(2) as stopping a thread and reading it needs, which LeakSanitizer does.
Result<long> trace(Task& tracer, long request, Pid tid, u64 address, u64 data);
void detach_tracees(Process& tracer);

// Whether `task` may read and write the memory of `target`.
bool may_inspect(const Task& task, const Task& target);

}  // namespace norn::kernel
