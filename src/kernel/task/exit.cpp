#include "kernel/task/exit.h"

#include <sys/wait.h>

#include <algorithm>

#include "kernel/fs/services.h"
#include "kernel/ipc/services.h"
#include "kernel/kernel.h"
#include "kernel/sched/futex.h"
#include "kernel/sched/scheduler.h"
#include "kernel/signal/send.h"
#include "kernel/task/container.h"
#include "kernel/task/task_core.h"
#include "kernel/task/trace.h"
#include "kernel/time/process_timers.h"

namespace norn::kernel {
namespace {

void announce_death(Process& zombie) {
  const ChildStatus end = describe_exit(zombie);
  notify_parent(zombie, end.code, end.status);
  if (zombie.parent == nullptr) return reap(zombie);
  const SignalAction& action = (*zombie.parent->actions)[SIGCHLD];
  const bool unwanted =
      action.handler == SignalAction::kIgnore || (action.flags & SA_NOCLDWAIT) != 0;
  if (zombie.exit_signal == SIGCHLD && unwanted) reap(zombie);
}

// POSIX: a group that has just lost the last parent who could continue it must not stay stopped.
void hang_up_if_orphaned(Process& member) {
  const auto is_stopped = [&](const auto& entry) {
    return entry.second->group == member.group && entry.second->stopped;
  };
  if (std::ranges::none_of(member.container.processes, is_stopped)) return;
  if (!member.in_orphaned_group()) return;
  send_signal_to_group(member.container, member.group, make_signal_info(SIGHUP));
  send_signal_to_group(member.container, member.group, make_signal_info(SIGCONT));
}

bool holds_up_group(const Process* parent, const Process& child) {
  return parent != nullptr && parent->group != child.group && parent->session == child.session;
}

void give_away_children(Process& process) {
  Process* heir = process.parent;
  while (heir != nullptr && !heir->is_subreaper) heir = heir->parent;
  for (Process* child : std::exchange(process.children, {})) {
    child->parent = heir;
    child->exit_signal = SIGCHLD;
    if (heir != nullptr) {
      heir->children.push_back(child);
      child->parent_thread = heir->tasks.front()->tid;
    }
    if (child->is_zombie()) {
      announce_death(*child);
    } else if (holds_up_group(&process, *child)) {
      hang_up_if_orphaned(*child);
    }
  }
}

void end_process(Process& process) {
  process.exiting = true;
  process.stopped = false;
  ++process.kernel.zombies;
  process.timers->clear();
  release_ipc(process);
  detach_tracees(process);
  if (process.session->id == process.pid && process.session->terminal != nullptr) {
    release_terminal(*process.session);
  }
  give_away_children(process);
  if (holds_up_group(process.parent, process)) hang_up_if_orphaned(process);
  process.exited.notify();
  if (process.on_exit) process.on_exit(process.exit_status);
  announce_death(process);
}

}  // namespace

void kill_task(Task& task) {
  task.core->dying = true;
  if (task.state == Task::State::kStopped) task.kernel().scheduler->make_runnable(task);
  task.wake();
}

void exit_process(Process& process, int wait_status) {
  if (std::exchange(process.exiting, true)) return;
  process.exit_status = wait_status;
  for (Task* task : process.tasks) kill_task(*task);
}

void leave_space(Task& task) {
  TaskCore& core = *task.core;
  abandon_robust_futexes(task);
  core.rseq = {};
  const GuestPtr<Pid> word = std::exchange(core.clear_tid_at_exit, {});
  if (word && task.shared_space.use_count() > 1 && task.memory().store(word, 0).ok()) {
    Result<Futexes::Key> key = Futexes::key_of(task, word.as<u32>(), false);
    if (key.ok()) task.kernel().futexes->wake(key.value(), 1);
  }
  if (core.vfork_done != nullptr) std::exchange(core.vfork_done, nullptr)->notify();
}

void exit_task(Task& task) {
  Process& process = task.process();
  leave_space(task);
  pass_on_signals(task, ~task.signals.blocked);
  task.shared_files.reset();
  task.shared_fs.reset();
  task.shared_space.reset();

  for (Process* child : process.children) {
    if (child->parent_thread != task.tid || child->parent_death_signal == 0) continue;
    send_signal(*child, make_signal_info(child->parent_death_signal, SI_USER, task));
  }
  if (task.tid == process.pid) process.last_name = task.name;
  process.last_credentials = task.credentials;
  process.exited_threads_usage += task.usage;
  std::erase(process.tasks, &task);
  task.container().tasks.erase(task.tid);
  process.thread_exits.notify();
  if (process.is_zombie()) end_process(process);
}

void reap(Process& zombie) {
  if (zombie.parent != nullptr) std::erase(zombie.parent->children, &zombie);
  zombie.parent = nullptr;
  --zombie.kernel.zombies;
  zombie.container.processes.erase(Pid{zombie.pid});
}

ChildStatus describe_exit(const Process& zombie) {
  const int status = zombie.exit_status;
  return WIFEXITED(status) ? ChildStatus{CLD_EXITED, WEXITSTATUS(status)}
                           : ChildStatus{CLD_KILLED, WTERMSIG(status)};
}

}  // namespace norn::kernel
