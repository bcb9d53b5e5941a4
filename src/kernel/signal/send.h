#pragma once

#include <optional>

#include "kernel/abi/signal.h"

namespace norn::kernel {

class Process;
class Task;
struct Container;

// Each is zeroed apart from what it names.
siginfo_t make_signal_info(int signal, int code = SI_KERNEL);
siginfo_t make_signal_info(int signal, int code, const Task& sender);

// None of these checks permission or sleeps.
void send_signal(Process& process, const siginfo_t& info);
void send_signal(Task& task, const siginfo_t& info);
void send_signal_to_group(Container& container, Pid group, const siginfo_t& info);
// For faults: if the signal is blocked or ignored, it kills.
void force_signal(Task& task, const siginfo_t& info);

// What is pending for the thread or its process, blocked or not.
SignalSet pending_signals(const Task& task);
// Takes one of them, as sigtimedwait and signalfd do.
std::optional<siginfo_t> take_signal(Task& task, SignalSet allowed);

void set_blocked_signals(Task& task, SignalSet blocked);
// Finds other threads for the process's pending `signals`, which this one will not take.
void pass_on_signals(Task& task, SignalSet signals);
// Drops what is pending for the process and all its threads.
void discard_signals(Process& process, SignalSet signals);
// Tells the parent that the process stopped, continued or ended. `code` is a CLD_ constant.
void notify_parent(Process& process, int code, int status);
siginfo_t make_child_info(const Process& child, int code, int status);
// For ppoll and its kind: checks and installs a mask that lasts until the call has returned, and
// until the handler is entered if it returns EINTR. A null mask changes nothing.
Status block_signals_during_call(Task& task, GuestPtr<SignalSet> mask, size_t mask_size);

}  // namespace norn::kernel
