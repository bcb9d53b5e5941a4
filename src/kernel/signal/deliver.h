#pragma once

#include "kernel/abi/types.h"

namespace norn::kernel {

class Task;

// Acts on the signals that need no handler: drops them, dies, or stops until continued.
// Returns whether the task was stopped meanwhile.
bool settle_signals(Task& task);
// After that: whether a sleep must end, for a handler or for death.
bool is_interrupted(const Task& task);

// Settles signals and enters the handlers that are due. `interrupted_with` is the error of the
// call that the task is returning from, which decides whether that call is made again.
void deliver_signals(Task& task, Errno interrupted_with = {}, u64 call_number = 0);

}  // namespace norn::kernel
