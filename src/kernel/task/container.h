#pragma once

#include <map>
#include <memory>
#include <string>

#include "kernel/abi/types.h"

namespace norn::kernel {

class FsContext;
class IpcNamespace;
class NetNamespace;
class Process;
class Task;

// A set of namespaces. Pid 1 is a stand-in that adopts orphans, reaps them and ignores signals.
struct Container : Pinned {
  static constexpr Pid kInitPid = 1;
  static constexpr Pid kPidMax = 4'194'304;

  Process* find_process(Pid pid) const;
  Task* find_task(Pid tid) const;
  Pid allocate_pid();

  std::string name;
  std::string hostname;
  std::string domain_name = "(none)";
  std::shared_ptr<FsContext> root;
  std::shared_ptr<NetNamespace> net;
  std::shared_ptr<IpcNamespace> ipc;

  std::map<Pid, std::shared_ptr<Process>> processes;  // Zombies too.
  std::map<Pid, Task*> tasks;                         // Those that have not exited.
  Pid last_pid = kInitPid;
};

// What a call's pid argument names, or ESRCH. 0 is the caller, and a thread stands for its process.
Result<Task*> find_target_task(Task& caller, Pid tid);
Result<Process*> find_target_process(Task& caller, Pid pid);

}  // namespace norn::kernel
