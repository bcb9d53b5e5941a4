#include "kernel/signal/deliver.h"

#include <fmt/core.h>

#include "kernel/event_sink.h"
#include "kernel/kernel.h"
#include "kernel/sched/rseq.h"
#include "kernel/sched/scheduler.h"
#include "kernel/signal/frame.h"
#include "kernel/signal/send.h"
#include "kernel/task/exit.h"
#include "kernel/task/task_core.h"

namespace norn::kernel {
namespace {

constexpr u64 kSyscallInstructionBytes = 2;

int next_signal(const Task& task) {
  const int own = task.signals.pending.next(~task.signals.blocked);
  return own != 0 ? own : task.process().pending.next(~task.signals.blocked);
}

siginfo_t take(Task& task, int signal) {
  const siginfo_t info = *take_signal(task, signal_bit(signal));
  if (EventSink& sink = task.kernel().sink; sink.tracing) {
    sink.on_trace(fmt::format("[{}] --- signal {} code {} at {:#x} address {} ---", task.tid,
                              signal, info.si_code, task.cpu.rip, info.si_addr));
  }
  return info;
}

void stop_process(Process& process, int signal) {
  // Nobody could continue an orphaned group, so the terminal's signals do not stop one.
  if (signal != SIGSTOP && process.in_orphaned_group()) return;
  process.stopped = true;
  process.unreported_stop = signal;
  process.unreported_continue = false;
  for (Task* task : process.tasks) task->core->check_signals = true;
  notify_parent(process, CLD_STOPPED, signal);
}

void die_of(Task& task, const siginfo_t& info, Disposition disposition) {
  const bool sent_by_another = info.si_code <= 0 && info.si_pid != task.process().pid;
  if (disposition == Disposition::kCrash && !sent_by_another) {
    task.kernel().sink.on_crash(task, info.si_signo);
  }
  exit_process(task.process(), info.si_signo);
}

void restart_call(Task& task, u64 call_number) {
  task.cpu.rip -= kSyscallInstructionBytes;
  task.cpu.regs[translator::kRax] = call_number;
}

void enter_handler(Task& task, int signal) {
  const siginfo_t info = take(task, signal);
  SignalAction& installed = (*task.process().actions)[signal];
  const SignalAction action = installed;
  if ((action.flags & SA_RESETHAND) != 0) installed.handler = SignalAction::kDefault;

  abort_rseq(task);
  task.core->early_load.reset();
  task.core->pass_stop = false;
  ThreadSignals& signals = task.signals;
  if (!push_signal_frame(task, info, action, signals.saved_blocked.value_or(signals.blocked))
           .ok()) {
    if (signal == SIGSEGV) installed.handler = SignalAction::kDefault;
    return force_signal(task, make_signal_info(SIGSEGV));
  }
  signals.saved_blocked.reset();
  const SignalSet self = (action.flags & SA_NODEFER) != 0 ? 0 : signal_bit(signal);
  set_blocked_signals(task, signals.blocked | action.mask | self);
}

}  // namespace

bool settle_signals(Task& task) {
  TaskCore& core = *task.core;
  bool was_stopped = false;
  while (core.check_signals && !core.dying) {
    if (task.process().stopped || core.tracer != nullptr) {
      was_stopped = true;
      task.kernel().scheduler->block(Task::State::kStopped);
      continue;
    }
    const int signal = next_signal(task);
    if (signal == 0) {
      core.check_signals = false;
      break;
    }
    const Disposition disposition = task.process().actions->disposition(signal);
    if (disposition == Disposition::kHandle) break;
    const siginfo_t info = take(task, signal);
    if (disposition == Disposition::kStop) {
      stop_process(task.process(), signal);
    } else if (disposition != Disposition::kIgnore) {
      die_of(task, info, disposition);
    }
  }
  return was_stopped;
}

bool is_interrupted(const Task& task) { return task.core->dying || task.core->check_signals; }

void deliver_signals(Task& task, Errno interrupted_with, u64 call_number) {
  bool may_restart = interrupted_with == kRestart || interrupted_with == kAlwaysRestart;
  for (settle_signals(task); task.core->check_signals && !task.core->dying; settle_signals(task)) {
    const int signal = next_signal(task);
    if (std::exchange(may_restart, false)) {
      const bool wanted = ((*task.process().actions)[signal].flags & SA_RESTART) != 0;
      task.cpu.regs[translator::kRax] = -EINTR;
      if (wanted || interrupted_with == kAlwaysRestart) restart_call(task, call_number);
    }
    enter_handler(task, signal);
  }
  if (may_restart) restart_call(task, call_number);
}

}  // namespace norn::kernel
