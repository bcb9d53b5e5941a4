#include "kernel/task/wait.h"

#include <sys/wait.h>

#include "kernel/signal/send.h"
#include "kernel/task/container.h"
#include "kernel/task/exit.h"
#include "kernel/task/task_core.h"

namespace norn::kernel {
namespace {

bool is_selected(const WaitRequest& request, Pid pid, Pid group) {
  return request.scope == WaitRequest::Scope::kAll ||
         request.id == (request.scope == WaitRequest::Scope::kProcess ? pid : group);
}

bool is_selected(const WaitRequest& request, const Process& child) {
  const bool is_clone = child.exit_signal != SIGCHLD;
  return is_selected(request, child.pid, child.group) &&
         ((request.options & __WALL) != 0 || is_clone == ((request.options & __WCLONE) != 0));
}

std::optional<ChildEvent> take_event(Process& child, int options) {
  const bool consume = (options & WNOWAIT) == 0;
  CpuUsage usage = child.usage();
  usage += child.reaped_children_usage;
  std::optional<ChildEvent> event;
  if (child.is_zombie()) {
    if ((options & WEXITED) == 0) return event;
    const ChildStatus end = describe_exit(child);
    event = {make_child_info(child, end.code, end.status), usage};
    if (consume) {
      child.parent->reaped_children_usage += usage;
      reap(child);
    }
  } else if (child.unreported_stop != 0 && (options & WSTOPPED) != 0) {
    event = {make_child_info(child, CLD_STOPPED, child.unreported_stop), usage};
    if (consume) child.unreported_stop = 0;
  } else if (child.unreported_continue && (options & WCONTINUED) != 0) {
    event = {make_child_info(child, CLD_CONTINUED, SIGCONT), usage};
    if (consume) child.unreported_continue = false;
  }
  return event;
}

Result<std::optional<ChildEvent>> look(Process& process, const WaitRequest& request) {
  bool has_candidates = false;
  for (const Pid tid : process.tracees) {
    Task* tracee = process.container.find_task(tid);
    if (tracee == nullptr || !is_selected(request, tid, tracee->process().group)) continue;
    has_candidates = true;
    if (!std::exchange(tracee->core->unreported_trace_stop, false)) continue;
    ChildEvent event{make_child_info(tracee->process(), CLD_TRAPPED, SIGSTOP), tracee->usage};
    event.info.si_pid = tid;
    return std::optional(event);
  }
  for (Process* child : process.children) {
    if (!is_selected(request, *child)) continue;
    if (std::optional<ChildEvent> event = take_event(*child, request.options)) return event;
    has_candidates |= !child->is_zombie();
  }
  if (!has_candidates) return Errno{ECHILD};
  return std::nullopt;
}

}  // namespace

int ChildEvent::wait_status() const {
  constexpr int kContinued = 0xffff;
  switch (info.si_code) {
    case CLD_EXITED:
      return W_EXITCODE(info.si_status, 0);
    case CLD_KILLED:
      return info.si_status;
    case CLD_CONTINUED:
      return kContinued;
    default:
      return W_STOPCODE(info.si_status);
  }
}

Result<std::optional<ChildEvent>> wait_for_child(Task& task, const WaitRequest& request) {
  Result<std::optional<ChildEvent>> found = Errno{ECHILD};
  TRY(task.wait(task.process().child_changes, kNever, [&] {
    found = look(task.process(), request);
    return !found.ok() || found.value() || (request.options & WNOHANG) != 0;
  }));
  return found;
}

rusage to_rusage(const CpuUsage& usage, u64 resident_bytes) {
  rusage result{};
  result.ru_utime = to_timeval(usage.user);
  result.ru_stime = to_timeval(usage.system);
  result.ru_maxrss = static_cast<long>(resident_bytes / kKiB);
  result.ru_nvcsw = static_cast<long>(usage.voluntary_switches);
  result.ru_nivcsw = static_cast<long>(usage.involuntary_switches);
  return result;
}

}  // namespace norn::kernel
