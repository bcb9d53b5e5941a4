#include "kernel/signal/send.h"

#include <cstring>

#include "kernel/kernel.h"
#include "kernel/sched/scheduler.h"
#include "kernel/task/container.h"
#include "kernel/task/exit.h"
#include "kernel/task/task_core.h"
#include "kernel/time/process_timers.h"

namespace norn::kernel {
namespace {

bool accepts(const Task& task, int signal) {
  const SignalSet open = ~task.signals.blocked | task.core->awaited_signals;
  return !task.core->dying && (open & signal_bit(signal)) != 0;
}

void alert(Task& task) {
  task.core->check_signals = true;
  task.wake();
}

// As Linux does, the first thread takes a signal for the process if it can.
Task* find_taker(const Process& process, int signal, const Task* except = nullptr) {
  for (Task* task : process.tasks) {
    if (task != except && accepts(*task, signal)) return task;
  }
  return nullptr;
}

void continue_process(Process& process) {
  discard_signals(process, kStopSignals);
  if (!std::exchange(process.stopped, false)) return;
  process.unreported_stop = 0;
  process.unreported_continue = true;
  for (Task* task : process.tasks) {
    if (task->state == Task::State::kStopped) process.kernel.scheduler->make_runnable(*task);
  }
  notify_parent(process, CLD_CONTINUED, SIGCONT);
}

void post(Process& process, Task* thread, const siginfo_t& info) {
  const int signal = info.si_signo;
  if (process.is_zombie() || process.exiting) return;
  if (signal == SIGCONT) continue_process(process);
  if ((signal_bit(signal) & kStopSignals) != 0) discard_signals(process, signal_bit(SIGCONT));

  // A blocked signal is kept even if ignored: PostgreSQL reads SIGURG that way from a signalfd.
  const Disposition disposition = process.actions->disposition(signal);
  const Task& addressee = thread != nullptr ? *thread : *process.tasks.front();
  if (disposition == Disposition::kIgnore &&
      (addressee.signals.blocked & signal_bit(signal)) == 0) {
    return;
  }
  Task* taker = thread == nullptr          ? find_taker(process, signal)
                : accepts(*thread, signal) ? thread
                                           : nullptr;
  if (signal == SIGKILL ||
      (disposition == Disposition::kTerminate && taker != nullptr && !process.stopped &&
       (taker->signals.blocked & signal_bit(signal)) == 0)) {
    return exit_process(process, signal);
  }
  (thread != nullptr ? thread->signals.pending : process.pending).add(info);
  process.signal_arrivals.notify();
  if (taker != nullptr) alert(*taker);
}

}  // namespace

siginfo_t make_signal_info(int signal, int code) {
  siginfo_t info;
  std::memset(&info, 0, sizeof info);
  info.si_signo = signal;
  info.si_code = code;
  return info;
}

siginfo_t make_signal_info(int signal, int code, const Task& sender) {
  siginfo_t info = make_signal_info(signal, code);
  info.si_pid = sender.process().pid;
  info.si_uid = sender.credentials.uid.real;
  return info;
}

siginfo_t make_child_info(const Process& child, int code, int status) {
  siginfo_t info = make_signal_info(SIGCHLD, code);
  info.si_pid = child.pid;
  info.si_uid = child.credentials().uid.real;
  info.si_status = status;
  info.si_utime = child.usage().user / kClockTick;
  info.si_stime = child.usage().system / kClockTick;
  return info;
}

void send_signal(Process& process, const siginfo_t& info) { post(process, nullptr, info); }

void send_signal(Task& task, const siginfo_t& info) { post(task.process(), &task, info); }

void send_signal_to_group(Container& container, Pid group, const siginfo_t& info) {
  for (const auto& [pid, process] : container.processes) {
    if (process->group == group) send_signal(*process, info);
  }
}

void force_signal(Task& task, const siginfo_t& info) {
  SignalAction& action = (*task.process().actions)[info.si_signo];
  const SignalSet bit = signal_bit(info.si_signo);
  if (action.handler == SignalAction::kIgnore || (task.signals.blocked & bit) != 0) {
    action.handler = SignalAction::kDefault;
    task.signals.blocked &= ~bit;
  }
  send_signal(task, info);
}

void notify_parent(Process& process, int code, int status) {
  Process* parent = process.parent;
  if (parent == nullptr) return;
  parent->child_changes.notify();
  siginfo_t info = make_child_info(process, code, status);
  const SignalAction& action = (*parent->actions)[SIGCHLD];
  if (process.is_zombie()) {
    info.si_signo = process.exit_signal;
  } else if ((action.flags & SA_NOCLDSTOP) != 0) {
    return;
  }
  if (info.si_signo == 0 || (info.si_signo == SIGCHLD && action.handler == SignalAction::kIgnore)) {
    return;
  }
  send_signal(*parent, info);
}

SignalSet pending_signals(const Task& task) {
  return task.signals.pending.set() | task.process().pending.set();
}

std::optional<siginfo_t> take_signal(Task& task, SignalSet allowed) {
  std::optional<siginfo_t> info = task.signals.pending.take(allowed);
  if (!info) info = task.process().pending.take(allowed);
  if (info) task.process().timers->on_signal_taken(*info);
  return info;
}

void discard_signals(Process& process, SignalSet signals) {
  process.pending.remove(signals);
  for (Task* task : process.tasks) task->signals.pending.remove(signals);
  process.timers->on_signals_discarded(signals);
}

void pass_on_signals(Task& task, SignalSet signals) {
  for (signals &= task.process().pending.set(); signals != 0; signals &= signals - 1) {
    if (Task* taker = find_taker(task.process(), __builtin_ctzll(signals) + 1, &task))
      alert(*taker);
  }
}

void set_blocked_signals(Task& task, SignalSet blocked) {
  blocked &= ~kUnblockable;
  pass_on_signals(task, blocked & ~task.signals.blocked);
  task.signals.blocked = blocked;
  if ((pending_signals(task) & ~blocked) != 0) task.core->check_signals = true;
}

Status block_signals_during_call(Task& task, GuestPtr<SignalSet> mask, size_t mask_size) {
  if (!mask) return {};
  if (mask_size != sizeof(SignalSet)) return Errno{EINVAL};
  const SignalSet blocked = TRY(task.memory().load(mask));
  task.signals.saved_blocked = task.signals.blocked;
  set_blocked_signals(task, blocked);
  return {};
}

}  // namespace norn::kernel
