#include "kernel/task/process.h"

#include "kernel/kernel.h"
#include "kernel/task/container.h"
#include "kernel/task/task.h"
#include "kernel/time/process_timers.h"

namespace norn::kernel {

CpuUsage& CpuUsage::operator+=(const CpuUsage& other) {
  user += other.user;
  system += other.system;
  voluntary_switches += other.voluntary_switches;
  involuntary_switches += other.involuntary_switches;
  return *this;
}

Process::Process(Kernel& kernel, Container& container, Pid pid)
    : kernel(kernel),
      container(container),
      pid(pid),
      start_time(kernel.clock.now()),
      timers(std::make_unique<ProcessTimers>(*this)) {}

Process::~Process() = default;

Pid Process::parent_pid() const { return parent == nullptr ? Container::kInitPid : parent->pid; }

const std::string& Process::name() const {
  return is_zombie() || tasks.front()->tid != pid ? last_name : tasks.front()->name;
}

const Credentials& Process::credentials() const {
  return is_zombie() ? last_credentials : tasks.front()->credentials;
}

CpuUsage Process::usage() const {
  CpuUsage total = exited_threads_usage;
  for (const Task* task : tasks) total += task->usage;
  return total;
}

bool Process::in_orphaned_group() const {
  for (const auto& [unused, member] : container.processes) {
    if (member->group != group || member->is_zombie()) continue;
    const Process* its_parent = member->parent;
    // A command is started as a shell would start it: in a group that someone can continue.
    if (member->on_exit && member->session->id != member->pid) return false;
    if (its_parent != nullptr && its_parent->group != group && its_parent->session == session) {
      return false;
    }
  }
  return true;
}

}  // namespace norn::kernel
