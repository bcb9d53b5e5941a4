#include "kernel/task/container.h"

#include "kernel/task/task.h"

namespace norn::kernel {

Process* Container::find_process(Pid pid) const {
  const auto found = processes.find(pid);
  return found == processes.end() ? nullptr : found->second.get();
}

Task* Container::find_task(Pid tid) const {
  const auto found = tasks.find(tid);
  return found == tasks.end() ? nullptr : found->second;
}

Pid Container::allocate_pid() {
  do {
    last_pid = last_pid + 1 < kPidMax ? last_pid + 1 : kInitPid + 1;
  } while (tasks.contains(last_pid) || processes.contains(last_pid));
  return last_pid;
}

Result<Task*> find_target_task(Task& caller, Pid tid) {
  Task* task = tid == 0 ? &caller : caller.container().find_task(tid);
  if (task == nullptr) return Errno{ESRCH};
  return task;
}

Result<Process*> find_target_process(Task& caller, Pid pid) {
  if (Process* process = caller.container().find_process(pid)) return process;
  return &TRY(find_target_task(caller, pid))->process();
}

}  // namespace norn::kernel
