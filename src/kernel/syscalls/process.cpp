#include <asm/prctl.h>
#include <fmt/core.h>
#include <linux/sched.h>
#include <sys/wait.h>

#include <algorithm>
#include <climits>

#include "kernel/fs/fd_table.h"
#include "kernel/fs/services.h"
#include "kernel/mm/address_space.h"
#include "kernel/syscalls/families.h"
#include "kernel/task/clone.h"
#include "kernel/task/container.h"
#include "kernel/task/exec.h"
#include "kernel/task/exit.h"
#include "kernel/task/pidfd.h"
#include "kernel/task/task_core.h"
#include "kernel/task/trace.h"
#include "kernel/task/wait.h"

namespace norn::kernel {
namespace {

using Scope = WaitRequest::Scope;

Result<Pid> sys_clone(Task& task, u32 flags, u64 stack, GuestPtr<Pid> parent_tid,
                      GuestPtr<Pid> child_tid, u64 tls) {
  const int signal = static_cast<int>(flags & CSIGNAL);
  constexpr u32 kSameArgument = CLONE_PIDFD | CLONE_PARENT_SETTID;
  if ((flags & kSameArgument) == kSameArgument) return Errno{EINVAL};
  return clone_task(task, {flags & ~u64{CSIGNAL}, signal <= kSignalMax ? signal : 0, stack, tls,
                           parent_tid, child_tid, parent_tid.as<Fd>()});
}

Result<Pid> sys_clone3(Task& task, GuestBytes pointer, u64 size) {
  if (size > kPageSize) return Errno{E2BIG};
  if (size < CLONE_ARGS_SIZE_VER0) return Errno{EINVAL};
  union {
    std::array<u8, kPageSize> bytes{};
    clone_args fields;
  } copy;
  TRY(task.memory().read(pointer.address, &copy, size));
  if (std::any_of(copy.bytes.begin() + sizeof(clone_args), copy.bytes.end(), std::identity{})) {
    return Errno{E2BIG};
  }
  const clone_args& args = copy.fields;
  constexpr u64 kKnown = (UINT32_MAX & ~u64{CSIGNAL | CLONE_DETACHED}) | CLONE_NEWTIME |
                         CLONE_CLEAR_SIGHAND | CLONE_INTO_CGROUP;
  if ((args.flags & ~kKnown) != 0 || args.exit_signal > kSignalMax ||
      (args.stack == 0) != (args.stack_size == 0) ||
      ((args.flags & (CLONE_THREAD | CLONE_PARENT)) != 0 && args.exit_signal != 0)) {
    return Errno{EINVAL};
  }
  if (args.set_tid_size != 0) return task.unsupported("clone3 with a chosen pid", EPERM);
  return clone_task(task, {args.flags,
                           static_cast<int>(args.exit_signal),
                           args.stack + args.stack_size,
                           args.tls,
                           {args.parent_tid},
                           {args.child_tid},
                           {args.pidfd}});
}

Result<Pid> sys_fork(Task& task) { return clone_task(task, {0, SIGCHLD}); }

Result<Pid> sys_vfork(Task& task) { return clone_task(task, {CLONE_VM | CLONE_VFORK, SIGCHLD}); }

Status sys_unshare(Task& task, u32 flags) {
  if ((flags & ~(CLONE_FILES | CLONE_FS | CLONE_SYSVSEM)) != 0) {
    return task.unsupported("unshare of namespaces", EPERM);
  }
  if ((flags & CLONE_FILES) != 0 && task.shared_files.use_count() > 1) {
    task.shared_files = task.files().copy();
  }
  if ((flags & CLONE_FS) != 0) task.shared_fs = copy_context(task.fs());
  return {};
}

Result<std::vector<std::string>> load_strings(Task& task, GuestPtr<u64> list, u64& room) {
  constexpr size_t kStringBytesMax = 128 * kKiB;
  std::vector<std::string> strings;
  for (; list; list = list + 1) {
    const GuestString pointer{TRY(task.memory().load(list))};
    if (!pointer) break;
    Result<std::string> text = task.memory().load_string(pointer, kStringBytesMax);
    if (text.is(ENAMETOOLONG)) return Errno{E2BIG};
    const u64 size = strings.emplace_back(TRY(std::move(text))).size() + 1 + sizeof(u64);
    if (size > room) return Errno{E2BIG};
    room -= size;
  }
  return strings;
}

Status sys_execveat(Task& task, Fd directory, GuestString path, GuestPtr<u64> arguments,
                    GuestPtr<u64> environment, int flags) {
  if ((flags & ~(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW)) != 0) return Errno{EINVAL};
  u64 room = argument_bytes_max(task);
  ExecRequest request{directory, TRY(task.memory().load_string(path, PATH_MAX)), flags};
  request.arguments = TRY(load_strings(task, arguments, room));
  request.environment = TRY(load_strings(task, environment, room));
  return execute_program(task, std::move(request));
}

Status sys_execve(Task& task, GuestString path, GuestPtr<u64> arguments,
                  GuestPtr<u64> environment) {
  return sys_execveat(task, Fd{AT_FDCWD}, path, arguments, environment, 0);
}

Status sys_exit(Task& task, u8 code) {
  if (!task.process().exiting) task.process().exit_status = W_EXITCODE(code, 0);
  kill_task(task);
  return {};
}

Status sys_exit_group(Task& task, u8 code) {
  exit_process(task.process(), W_EXITCODE(code, 0));
  return {};
}

Result<Pid> sys_wait4(Task& task, Pid pid, GuestPtr<int> status, u32 options,
                      GuestPtr<rusage> usage) {
  if ((options & ~(WNOHANG | WUNTRACED | WCONTINUED | __WNOTHREAD | __WCLONE | __WALL)) != 0) {
    return Errno{EINVAL};
  }
  if (pid == INT_MIN) return Errno{ESRCH};
  const Scope scope = pid > 0 ? Scope::kProcess : pid == -1 ? Scope::kAll : Scope::kGroup;
  const Pid id = pid == 0 ? task.process().group : std::abs(pid);
  const auto event = TRY(wait_for_child(task, {scope, id, static_cast<int>(options | WEXITED)}));
  if (!event) return 0;
  TRY(task.memory().store_unless_null(status, event->wait_status()));
  TRY(task.memory().store_unless_null(usage, to_rusage(event->usage, 0)));
  return event->info.si_pid;
}

Status sys_waitid(Task& task, int type, Pid id, GuestPtr<siginfo_t> out, u32 options,
                  GuestPtr<rusage> usage) {
  constexpr u32 kEvents = WEXITED | WSTOPPED | WCONTINUED;
  if ((options & ~(kEvents | WNOHANG | WNOWAIT | __WNOTHREAD | __WCLONE | __WALL)) != 0 ||
      (options & kEvents) == 0) {
    return Errno{EINVAL};
  }
  WaitRequest request{Scope::kProcess, id, static_cast<int>(options)};
  if (type == P_ALL) {
    request.scope = Scope::kAll;
  } else if (type == P_PGID && id >= 0) {
    request = {Scope::kGroup, id == 0 ? task.process().group : id, request.options};
  } else if (type == P_PIDFD && id >= 0) {
    const auto* file = TRY(task.files().find(Fd{id}))->as<PidFile>();
    if (file == nullptr) return Errno{EBADF};
    request.id = file->process->pid;
    if (file->nonblocking()) request.options |= WNOHANG;
  } else if (type != P_PID || id <= 0) {
    return Errno{EINVAL};
  }
  const auto event = TRY(wait_for_child(task, request));
  if (!event && (options & WNOHANG) == 0) return Errno{EAGAIN};
  if (event) TRY(task.memory().store_unless_null(usage, to_rusage(event->usage, 0)));
  // Linux writes only the fields up to si_status.
  constexpr size_t kWrittenBytes = 28;
  const siginfo_t info = event ? event->info : siginfo_t{};
  return out ? task.memory().write(out.address, &info, kWrittenBytes) : Status{};
}

Result<Fd> sys_pidfd_open(Task& task, Pid pid, int flags) {
  if ((flags & ~O_NONBLOCK) != 0 || pid <= 0) return Errno{EINVAL};
  Process* process = task.container().find_process(pid);
  if (process == nullptr) return Errno{task.container().find_task(pid) != nullptr ? EINVAL : ESRCH};
  return task.files().add(task, std::make_shared<PidFile>(*process, flags), true);
}

Result<Fd> sys_pidfd_getfd(Task& task, Fd pidfd, Fd wanted, u32 flags) {
  if (flags != 0) return Errno{EINVAL};
  const auto* file = TRY(task.files().find(pidfd))->as<PidFile>();
  if (file == nullptr) return Errno{EBADF};
  if (file->process->is_zombie()) return Errno{ESRCH};
  const Task& owner = *file->process->tasks.front();
  if (!may_inspect(task, owner)) return Errno{EPERM};
  return task.files().add(task, TRY(owner.files().find_any(wanted)), true);
}

Result<Pid> sys_getpid(Task& task) { return task.process().pid; }
Result<Pid> sys_gettid(Task& task) { return task.tid; }
Result<Pid> sys_getppid(Task& task) { return task.process().parent_pid(); }
Result<Pid> sys_getpgrp(Task& task) { return task.process().group; }

Result<Pid> sys_getpgid(Task& task, Pid pid) {
  return pid == Container::kInitPid ? pid : TRY(find_target_process(task, pid))->group;
}

Result<Pid> sys_getsid(Task& task, Pid pid) {
  return pid == Container::kInitPid ? pid : TRY(find_target_process(task, pid))->session->id;
}

const Process* find_group_member(const Container& container, Pid group) {
  for (const auto& [pid, process] : container.processes) {
    if (process->group == group) return process.get();
  }
  return nullptr;
}

Status sys_setpgid(Task& task, Pid pid, Pid group) {
  if (group < 0) return Errno{EINVAL};
  Process& self = task.process();
  Process& target = *TRY(find_target_process(task, pid));
  if (pid != 0 && pid != target.pid) return Errno{EINVAL};
  if (&target != &self) {
    if (target.parent != &self) return Errno{ESRCH};
    if (target.session != self.session) return Errno{EPERM};
    if (target.has_execed) return Errno{EACCES};
  }
  if (target.session->id == target.pid) return Errno{EPERM};
  if (group != 0 && group != target.pid) {
    const Process* member = find_group_member(task.container(), group);
    if (member == nullptr || member->session != self.session) return Errno{EPERM};
  }
  target.group = group == 0 ? target.pid : group;
  return {};
}

Result<Pid> sys_setsid(Task& task) {
  Process& process = task.process();
  if (find_group_member(task.container(), process.pid) != nullptr) return Errno{EPERM};
  process.session = std::make_shared<Session>(Session{process.pid});
  return process.group = process.pid;
}

Result<Pid> sys_set_tid_address(Task& task, GuestPtr<Pid> word) {
  task.core->clear_tid_at_exit = word;
  return task.tid;
}

Status sys_arch_prctl(Task& task, int request, u64 address) {
  u64& base =
      request == ARCH_SET_GS || request == ARCH_GET_GS ? task.cpu.gs_base : task.cpu.fs_base;
  switch (request) {
    case ARCH_SET_FS:
    case ARCH_SET_GS:
      if (address >= machine::kUserAddresses.end) return Errno{EPERM};
      base = address;
      return {};
    case ARCH_GET_FS:
    case ARCH_GET_GS:
      return task.memory().store(GuestPtr<u64>{address}, base);
    case ARCH_GET_XCOMP_SUPP:
    case ARCH_GET_XCOMP_PERM:
      return task.memory().store(GuestPtr<u64>{address}, translator::kXsaveFeatures);
    case ARCH_REQ_XCOMP_PERM:
      return Errno{EOPNOTSUPP};
    case ARCH_SET_CPUID:
      return Errno{ENODEV};
    case ARCH_GET_CPUID:
      return task.unsupported("arch_prctl ARCH_GET_CPUID", EINVAL);
    default:
      return Errno{EINVAL};
  }
}

constexpr const char* kNoNamespaces = "No new namespaces";
constexpr std::array kCalls{
    row<sys_clone>(SYS_clone, kNoNamespaces),
    row<sys_clone3>(SYS_clone3, kNoNamespaces),
    row<sys_fork>(SYS_fork),
    row<sys_vfork>(SYS_vfork),
    row<sys_unshare>(SYS_unshare, kNoNamespaces),
    row<sys_execve>(SYS_execve, "64-bit programs only"),
    row<sys_execveat>(SYS_execveat, "64-bit programs only"),
    row<sys_exit>(SYS_exit),
    row<sys_exit_group>(SYS_exit_group),
    row<sys_wait4>(SYS_wait4),
    row<sys_waitid>(SYS_waitid),
    row<sys_pidfd_open>(SYS_pidfd_open),
    row<sys_pidfd_getfd>(SYS_pidfd_getfd),
    row<sys_getpid>(SYS_getpid),
    row<sys_gettid>(SYS_gettid),
    row<sys_getppid>(SYS_getppid),
    row<sys_getpgrp>(SYS_getpgrp),
    row<sys_getpgid>(SYS_getpgid),
    row<sys_getsid>(SYS_getsid),
    row<sys_setpgid>(SYS_setpgid),
    row<sys_setsid>(SYS_setsid),
    row<sys_set_tid_address>(SYS_set_tid_address),
    row<sys_arch_prctl>(SYS_arch_prctl),
    row<trace>(SYS_ptrace, "Only attaching, reading and detaching"),
};

}  // namespace

SyscallFamily process_calls() { return kCalls; }

}  // namespace norn::kernel
