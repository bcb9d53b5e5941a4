#pragma once

#include "kernel/abi/signal.h"

namespace norn::kernel {

class Task;

// Saves the task's registers on its stack and points it at the handler.
Status push_signal_frame(Task& task, const siginfo_t& info, const SignalAction& action,
                         SignalSet mask_to_restore);
// rt_sigreturn(2).
Status pop_signal_frame(Task& task);

// sigaltstack(2), in its two halves.
SignalStack describe_alternate_stack(const Task& task);
Status set_alternate_stack(Task& task, const SignalStack& stack);

}  // namespace norn::kernel
