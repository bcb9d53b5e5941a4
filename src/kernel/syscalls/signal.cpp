#include <climits>

#include "kernel/fs/fd_table.h"
#include "kernel/signal/frame.h"
#include "kernel/signal/send.h"
#include "kernel/syscalls/families.h"
#include "kernel/task/container.h"
#include "kernel/task/pidfd.h"
#include "kernel/task/task_core.h"

namespace norn::kernel {
namespace {

bool is_signal(int signal) { return signal >= 1 && signal <= kSignalMax; }

Status sys_rt_sigaction(Task& task, int signal, GuestPtr<SignalAction> in,
                        GuestPtr<SignalAction> out, size_t set_size) {
  constexpr u64 kExposeTagBits = 0x800;
  constexpr u64 kKnownFlags = SA_NOCLDSTOP | SA_NOCLDWAIT | SA_SIGINFO | SA_ONSTACK | SA_RESTART |
                              SA_NODEFER | SA_RESETHAND | SignalAction::kHasRestorer |
                              kExposeTagBits;
  if (set_size != sizeof(SignalSet)) return Errno{EINVAL};
  const SignalAction wanted = in ? TRY(task.memory().load(in)) : SignalAction{};
  if (!is_signal(signal) || (in && (signal_bit(signal) & kUnblockable) != 0)) return Errno{EINVAL};
  SignalActions& actions = *task.process().actions;
  const SignalAction old = actions[signal];
  if (in) {
    actions[signal] = {wanted.handler, wanted.flags & kKnownFlags, wanted.restorer,
                       wanted.mask & ~kUnblockable};
    if (actions.disposition(signal) == Disposition::kIgnore) {
      discard_signals(task.process(), signal_bit(signal));
    }
  }
  return task.memory().store_unless_null(out, old);
}

Status sys_rt_sigprocmask(Task& task, int how, GuestPtr<SignalSet> in, GuestPtr<SignalSet> out,
                          size_t set_size) {
  if (set_size != sizeof(SignalSet)) return Errno{EINVAL};
  const SignalSet old = task.signals.blocked;
  if (in) {
    const SignalSet set = TRY(task.memory().load(in));
    if (how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK) return Errno{EINVAL};
    set_blocked_signals(task, how == SIG_BLOCK ? old | set : how == SIG_UNBLOCK ? old & ~set : set);
  }
  return task.memory().store_unless_null(out, old);
}

Status sys_rt_sigpending(Task& task, GuestPtr<SignalSet> out, size_t set_size) {
  if (set_size > sizeof(SignalSet)) return Errno{EINVAL};
  const SignalSet set = pending_signals(task) & task.signals.blocked;
  return task.memory().write(out.address, &set, set_size);
}

Result<u64> sys_rt_sigreturn(Task& task) {
  if (pop_signal_frame(task).ok()) return task.cpu.regs[translator::kRax];
  force_signal(task, make_signal_info(SIGSEGV));
  return 0;
}

Status sys_sigaltstack(Task& task, GuestPtr<SignalStack> in, GuestPtr<SignalStack> out) {
  const SignalStack old = describe_alternate_stack(task);
  if (in) TRY(set_alternate_stack(task, TRY(task.memory().load(in))));
  return task.memory().store_unless_null(out, old);
}

Status sys_pause(Task& task) {
  while (task.sleep().ok()) {
  }
  return Errno{EINTR};
}

Status sys_rt_sigsuspend(Task& task, GuestPtr<SignalSet> mask, size_t set_size) {
  if (!mask) return Errno{EFAULT};
  TRY(block_signals_during_call(task, mask, set_size));
  return sys_pause(task);
}

Result<int> sys_rt_sigtimedwait(Task& task, GuestPtr<SignalSet> set, GuestPtr<siginfo_t> out,
                                GuestPtr<timespec> timeout, size_t set_size) {
  if (set_size != sizeof(SignalSet)) return Errno{EINVAL};
  const SignalSet wanted = TRY(task.memory().load(set)) & ~kUnblockable;
  const Nanos delay = timeout ? TRY(to_nanos(TRY(task.memory().load(timeout)))) : kNever;
  std::optional<siginfo_t> info;
  // Blocking them meanwhile keeps a wanted signal from being handled or dropped instead.
  const SignalSet blocked = task.signals.blocked;
  task.signals.blocked |= wanted;
  task.core->awaited_signals = wanted;
  const Status waited = task.wait(task.process().signal_arrivals, task.clock().after(delay),
                                  [&] { return (info = take_signal(task, wanted)).has_value(); });
  task.core->awaited_signals = 0;
  set_blocked_signals(task, blocked);
  if (!waited.ok()) return Errno{waited.is(ETIMEDOUT) ? EAGAIN : EINTR};
  if (out) TRY(task.memory().write(out.address, &*info, sizeof *info));
  return info->si_signo;
}

// Signal 0 only checks.
Status send_checked(Task& sender, Process& process, Task* thread, const siginfo_t& info) {
  const int signal = info.si_signo;
  if (signal != 0 && !is_signal(signal)) return Errno{EINVAL};
  const Credentials& own = sender.credentials;
  const Credentials::Ids& theirs = process.credentials().uid;
  const auto matches = [&](Uid uid) { return uid == theirs.real || uid == theirs.saved; };
  if (&process != &sender.process() && !matches(own.uid.real) && !matches(own.uid.effective) &&
      !own.can(CAP_KILL) && (signal != SIGCONT || process.session != sender.process().session)) {
    return Errno{EPERM};
  }
  if (signal == 0) return {};
  const PendingSignals& queue = thread != nullptr ? thread->signals.pending : process.pending;
  if (signal >= kFirstRealtimeSignal && info.si_code != SI_USER &&
      queue.size() >= std::min(process.limit(RLIMIT_SIGPENDING), kQueuedSignalsMax)) {
    return Errno{EAGAIN};
  }
  if (thread != nullptr) {
    send_signal(*thread, info);
  } else {
    send_signal(process, info);
  }
  return {};
}

Status send_to_process(Task& sender, Pid pid, const siginfo_t& info) {
  if (pid == Container::kInitPid) {
    return sender.credentials.can(CAP_KILL) ? Status{} : Errno{EPERM};
  }
  if (pid <= 0) return Errno{ESRCH};
  return send_checked(sender, *TRY(find_target_process(sender, pid)), nullptr, info);
}

// `pid` 0 accepts a thread of any process.
Status send_to_thread(Task& sender, Pid pid, Pid tid, const siginfo_t& info) {
  if (tid <= 0) return Errno{EINVAL};
  Task* target = sender.container().find_task(tid);
  if (target == nullptr || (pid != 0 && target->process().pid != pid)) return Errno{ESRCH};
  return send_checked(sender, target->process(), target, info);
}

Status sys_kill(Task& task, Pid pid, int signal) {
  const siginfo_t info = make_signal_info(signal, SI_USER, task);
  if (pid > 0 || pid == INT_MIN) return send_to_process(task, pid, info);
  const Pid group = pid == 0 ? task.process().group : -pid;
  Status result = Errno{ESRCH};
  for (const auto& [unused, process] : task.container().processes) {
    if (pid == -1 ? process.get() == &task.process() : process->group != group) continue;
    const Status sent = send_checked(task, *process, nullptr, info);
    if (!result.ok()) result = sent;
  }
  return result;
}

Status sys_tkill(Task& task, Pid tid, int signal) {
  return send_to_thread(task, 0, tid, make_signal_info(signal, SI_TKILL, task));
}

Status sys_tgkill(Task& task, Pid pid, Pid tid, int signal) {
  if (pid <= 0) return Errno{EINVAL};
  return send_to_thread(task, pid, tid, make_signal_info(signal, SI_TKILL, task));
}

// Only to itself may a task pretend to be the kernel or kill(2).
Result<siginfo_t> load_info(Task& task, GuestPtr<siginfo_t> from, int signal, Pid target) {
  constexpr size_t kKernelInfoBytes = 48;
  siginfo_t info = make_signal_info(0);
  TRY(task.memory().read(from.address, &info, kKernelInfoBytes));
  if ((info.si_code >= 0 || info.si_code == SI_TKILL) && target != task.tid) return Errno{EPERM};
  info.si_signo = signal;
  return info;
}

Status sys_rt_sigqueueinfo(Task& task, Pid pid, int signal, GuestPtr<siginfo_t> info) {
  return send_to_process(task, pid, TRY(load_info(task, info, signal, pid)));
}

Status sys_rt_tgsigqueueinfo(Task& task, Pid pid, Pid tid, int signal, GuestPtr<siginfo_t> info) {
  if (pid <= 0 || tid <= 0) return Errno{EINVAL};
  return send_to_thread(task, pid, tid, TRY(load_info(task, info, signal, tid)));
}

Status sys_pidfd_send_signal(Task& task, Fd fd, int signal, GuestPtr<siginfo_t> info, u32 flags) {
  if (flags != 0) return Errno{EINVAL};
  const auto* file = TRY(task.files().find(fd))->as<PidFile>();
  if (file == nullptr) return Errno{EBADF};
  Process& process = *file->process;
  if (task.container().find_process(process.pid) != &process) return Errno{ESRCH};
  return send_checked(task, process, nullptr,
                      info ? TRY(load_info(task, info, signal, process.pid))
                           : make_signal_info(signal, SI_USER, task));
}

constexpr std::array kCalls{
    row<sys_rt_sigaction>(SYS_rt_sigaction),
    row<sys_rt_sigprocmask>(SYS_rt_sigprocmask),
    row<sys_rt_sigpending>(SYS_rt_sigpending),
    row<sys_rt_sigreturn>(SYS_rt_sigreturn),
    row<sys_sigaltstack>(SYS_sigaltstack),
    row<sys_pause>(SYS_pause),
    row<sys_rt_sigsuspend>(SYS_rt_sigsuspend),
    row<sys_rt_sigtimedwait>(SYS_rt_sigtimedwait),
    row<sys_kill>(SYS_kill),
    row<sys_tkill>(SYS_tkill),
    row<sys_tgkill>(SYS_tgkill),
    row<sys_rt_sigqueueinfo>(SYS_rt_sigqueueinfo),
    row<sys_rt_tgsigqueueinfo>(SYS_rt_tgsigqueueinfo),
    row<sys_pidfd_send_signal>(SYS_pidfd_send_signal),
};

}  // namespace

SyscallFamily signal_calls() { return kCalls; }

}  // namespace norn::kernel
