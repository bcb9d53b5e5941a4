#include "kernel/task/clone.h"

#include <linux/sched.h>

#include "kernel/fs/fd_table.h"
#include "kernel/fs/services.h"
#include "kernel/kernel.h"
#include "kernel/mm/address_space.h"
#include "kernel/sched/scheduler.h"
#include "kernel/task/container.h"
#include "kernel/task/pidfd.h"
#include "kernel/task/run_loop.h"
#include "kernel/task/task_core.h"
#include "kernel/time/process_timers.h"

namespace norn::kernel {
namespace {

constexpr u64 kNamespaceFlags = CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC |
                                CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWTIME |
                                CLONE_INTO_CGROUP;
// Roughly Linux's own costs. They also keep a fork loop from outrunning --until.
constexpr Nanos kThreadCost = 10 * kMicrosecond;
constexpr Nanos kProcessCost = 50 * kMicrosecond;

Status check(Task& parent, u64 flags) {
  const auto has = [flags](u64 flag) { return (flags & flag) != 0; };
  if ((has(CLONE_THREAD) && !has(CLONE_SIGHAND)) || (has(CLONE_SIGHAND) && !has(CLONE_VM)) ||
      (has(CLONE_SIGHAND) && has(CLONE_CLEAR_SIGHAND)) || (has(CLONE_PIDFD) && has(CLONE_THREAD))) {
    return Errno{EINVAL};
  }
  if (has(kNamespaceFlags)) return parent.unsupported("clone into new namespaces", EPERM);

  const Kernel& kernel = parent.kernel();
  const u64 existing = kernel.scheduler->tasks().size() + kernel.zombies;
  if (existing >= Kernel::kTasksMax) return Errno{EAGAIN};
  const u64 limit = parent.process().limit(RLIMIT_NPROC);
  if (existing >= limit && !parent.credentials.can(CAP_SYS_RESOURCE)) {
    const auto is_users = [&](const auto& entry) {
      return entry.second->credentials.uid.real == parent.credentials.uid.real;
    };
    const u64 users = std::ranges::count_if(parent.container().tasks, is_users);
    if (users >= limit) return Errno{EAGAIN};
  }
  return {};
}

std::shared_ptr<Process> copy_process(Task& parent, const CloneRequest& request, Pid pid) {
  Process& from = parent.process();
  auto process = std::make_shared<Process>(from.kernel, from.container, pid);
  const bool is_sibling = (request.flags & CLONE_PARENT) != 0;
  process->parent = is_sibling ? from.parent : &from;
  process->parent_thread = is_sibling ? from.parent_thread : parent.tid;
  process->exit_signal = is_sibling ? from.exit_signal : request.exit_signal;
  process->group = from.group;
  process->session = from.session;
  process->limits = from.limits;
  process->dumpable = from.dumpable;
  process->huge_pages_disabled = from.huge_pages_disabled;
  process->oom_score_adjust = from.oom_score_adjust;
  process->coredump_filter = from.coredump_filter;
  process->personality = from.personality;
  process->actions = (request.flags & CLONE_SIGHAND) != 0
                         ? from.actions
                         : std::make_shared<SignalActions>(*from.actions);
  if ((request.flags & CLONE_CLEAR_SIGHAND) != 0) process->actions->reset_handlers();
  return process;
}

void inherit(Task& child, Task& parent, const CloneRequest& request) {
  const auto has = [&](u64 flag) { return (request.flags & flag) != 0; };
  child.shared_space = has(CLONE_VM)
                           ? parent.shared_space
                           : std::make_shared<AddressSpace>(parent.kernel(), parent.space());
  child.shared_files = has(CLONE_FILES) ? parent.shared_files : parent.files().copy();
  child.shared_fs = has(CLONE_FS) ? parent.shared_fs : copy_context(parent.fs());
  child.name = parent.name;
  child.credentials = parent.credentials;
  child.hints = parent.hints;
  child.signals.blocked = parent.signals.blocked;
  if (!has(CLONE_VM) || has(CLONE_VFORK)) {
    child.signals.alternate_stack = parent.signals.alternate_stack;
  }
  if (!has(CLONE_VM)) child.core->rseq = parent.core->rseq;

  child.cpu = parent.cpu;
  child.cpu.regs[translator::kRax] = 0;
  if (request.stack_pointer != 0) child.cpu.regs[translator::kRsp] = request.stack_pointer;
  if (has(CLONE_SETTLS)) child.cpu.fs_base = request.tls;
  if (has(CLONE_CHILD_CLEARTID)) child.core->clear_tid_at_exit = request.child_tid;
  if (has(CLONE_CHILD_SETTID)) {
    child.core->prologue = [where = request.child_tid](Task& self) {
      self.memory().store(where, self.tid).ignore();
    };
  }
}

Status open_pidfd(Task& parent, Process& child, GuestPtr<Fd> where) {
  const Fd fd = TRY(parent.files().add(parent, std::make_shared<PidFile>(child, 0), true));
  const Status stored = parent.memory().store(where, fd);
  if (!stored.ok()) parent.files().close(fd).ignore();
  return stored;
}

// Only death ends this wait, since the child is using the parent's stack.
void wait_for_vfork(Task& parent, const std::shared_ptr<WaitQueue>& done) {
  TaskWaiter waiter(parent);
  done->add(waiter);
  while (done.use_count() > 1 && !parent.core->dying) {
    parent.kernel().scheduler->block(Task::State::kSleeping);
  }
}

}  // namespace

Result<Pid> clone_task(Task& parent, const CloneRequest& request) {
  const auto has = [&](u64 flag) { return (request.flags & flag) != 0; };
  TRY(check(parent, request.flags));
  if (has(CLONE_SETTLS) && request.tls >= machine::kUserAddresses.end) return Errno{EPERM};
  const Pid tid = parent.container().allocate_pid();
  const std::shared_ptr<Process> process =
      has(CLONE_THREAD) ? parent.process().shared_from_this() : copy_process(parent, request, tid);
  auto child = std::make_unique<Task>(process, tid);
  inherit(*child, parent, request);
  if (has(CLONE_PIDFD)) TRY(open_pidfd(parent, *process, request.pidfd));
  if (has(CLONE_PARENT_SETTID)) parent.memory().store(request.parent_tid, tid).ignore();

  if (!has(CLONE_THREAD)) {
    parent.container().processes[tid] = process;
    process->timers->apply_cpu_limit();
    if (process->parent != nullptr) process->parent->children.push_back(process.get());
  }
  const Nanos cost = has(CLONE_THREAD) ? kThreadCost : kProcessCost;
  parent.usage.system += cost;
  parent.clock().advance(cost);

  const auto done = has(CLONE_VFORK) ? std::make_shared<WaitQueue>() : nullptr;
  child->core->vfork_done = done;
  start_task(std::move(child));
  if (done != nullptr) wait_for_vfork(parent, done);
  return tid;
}

}  // namespace norn::kernel
