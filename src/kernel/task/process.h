#pragma once

#include <sys/resource.h>

#include <array>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "kernel/sched/wait_queue.h"
#include "kernel/signal/state.h"
#include "kernel/task/credentials.h"

namespace norn::kernel {

class Kernel;
class ProcessTimers;
class Task;
class Terminal;
struct Container;

struct Session {
  Pid id = 0;
  std::shared_ptr<Terminal> terminal;
};

struct CpuUsage {
  Nanos user = 0;
  Nanos system = 0;
  u64 voluntary_switches = 0;
  u64 involuntary_switches = 0;

  Nanos total() const { return user + system; }
  CpuUsage& operator+=(const CpuUsage& other);
};

// A thread group.
class Process : public std::enable_shared_from_this<Process>, Pinned {
 public:
  Process(Kernel& kernel, Container& container, Pid pid);
  ~Process();

  bool is_zombie() const { return tasks.empty(); }
  Pid parent_pid() const;
  // Of the first thread; they outlast it.
  const std::string& name() const;
  const Credentials& credentials() const;
  CpuUsage usage() const;
  u64 limit(int resource) const { return limits[resource].rlim_cur; }
  // Whether no member of its process group has a parent in another group of the same session.
  bool in_orphaned_group() const;

  Kernel& kernel;
  Container& container;
  const Pid pid;
  Process* parent = nullptr;  // Null if it is pid 1.
  std::vector<Process*> children;
  std::vector<Task*> tasks;  // Live threads, oldest first.
  Pid group = 0;
  std::shared_ptr<Session> session;
  Nanos start_time = 0;
  std::array<rlimit, RLIM_NLIMITS> limits{};

  std::shared_ptr<SignalActions> actions;
  PendingSignals pending;
  WaitQueue signal_arrivals;  // For signalfd and sigtimedwait.
  std::unique_ptr<ProcessTimers> timers;

  bool stopped = false;
  int unreported_stop = 0;  // The signal, until wait reports it.
  bool unreported_continue = false;
  WaitQueue child_changes;
  WaitQueue thread_exits;
  std::vector<Pid> tracees;
  WaitQueue exited;  // For pidfds.

  bool exiting = false;  // `exit_status` is settled, and every thread has been told to go.
  int exit_status = 0;   // As wait gives it.
  int exit_signal = SIGCHLD;
  std::function<void(int status)> on_exit;  // For whoever started it from outside.

  CpuUsage exited_threads_usage;
  CpuUsage reaped_children_usage;
  std::string last_name;
  Credentials last_credentials;

  Pid parent_thread = 0;
  int parent_death_signal = 0;
  bool has_execed = false;
  bool is_subreaper = false;
  bool dumpable = true;
  bool huge_pages_disabled = false;
  int oom_score_adjust = 0;
  u32 coredump_filter = 0x33;
  u32 personality = 0;
  u32 membarrier_registrations = 0;
};

}  // namespace norn::kernel
