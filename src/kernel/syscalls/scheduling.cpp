#include <sched.h>

#include <algorithm>

#include "kernel/kernel.h"
#include "kernel/sched/rseq.h"
#include "kernel/sched/scheduler.h"
#include "kernel/syscalls/families.h"
#include "kernel/task/container.h"

namespace norn::kernel {
namespace {

constexpr int kNiceMin = -20;
constexpr int kNiceMax = 19;
constexpr int kRealtimePriorityMax = 99;

Result<Task*> find_thread(Task& task, Pid tid) {
  return tid < 0 ? Errno{EINVAL} : find_target_task(task, tid);
}

// Pid 1 has no task, and keeps the defaults.
Result<Task::SchedulingHints> hints_of(Task& task, Pid tid) {
  if (tid != Container::kInitPid) return TRY(find_thread(task, tid))->hints;
  return Task::SchedulingHints{.affinity = task.kernel().hardware.cpu_mask()};
}

Status check_may_tune(const Task& task, const Task& target) {
  const Uid own = task.credentials.uid.effective;
  const bool allowed = own == target.credentials.uid.real ||
                       own == target.credentials.uid.effective ||
                       task.credentials.can(CAP_SYS_NICE);
  return allowed ? Status{} : Errno{EPERM};
}

Status sys_sched_yield(Task& task) {
  task.kernel().scheduler->yield();
  return {};
}

Result<size_t> sys_sched_getaffinity(Task& task, Pid tid, u32 size, GuestPtr<u64> mask) {
  if (size == 0 || size % sizeof(u64) != 0) return Errno{EINVAL};
  if (tid < 0) return Errno{ESRCH};
  TRY(task.memory().store(mask, TRY(hints_of(task, tid)).affinity));
  return sizeof(u64);
}

Status sys_sched_setaffinity(Task& task, Pid tid, u32 size, GuestPtr<u64> mask) {
  u64 wanted = 0;
  TRY(task.memory().read(mask.address, &wanted, std::min<size_t>(size, sizeof wanted)));
  Task& target = *TRY(find_target_task(task, tid));
  TRY(check_may_tune(task, target));
  wanted &= task.kernel().hardware.cpu_mask();
  if (wanted == 0) return Errno{EINVAL};
  set_affinity(target, wanted);
  return {};
}

Status sys_getcpu(Task& task, GuestPtr<u32> cpu, GuestPtr<u32> node) {
  TRY(task.memory().store_unless_null(cpu, current_processor(task)));
  return task.memory().store_unless_null(node, 0);
}

Result<int> sys_sched_get_priority_max(Task& /*task*/, int policy) {
  if (policy == SCHED_FIFO || policy == SCHED_RR) return kRealtimePriorityMax;
  if (policy < 0 || policy > SCHED_DEADLINE || policy == SCHED_ISO) return Errno{EINVAL};
  return 0;
}

Result<int> sys_sched_get_priority_min(Task& task, int policy) {
  return std::min(TRY(sys_sched_get_priority_max(task, policy)), 1);
}

Status set_policy(Task& task, Task& target, int policy, int priority) {
  const int plain = policy & ~SCHED_RESET_ON_FORK;
  if (plain == SCHED_DEADLINE || priority < TRY(sys_sched_get_priority_min(task, plain)) ||
      priority > TRY(sys_sched_get_priority_max(task, plain))) {
    return Errno{EINVAL};
  }
  TRY(check_may_tune(task, target));
  if (static_cast<u64>(priority) > target.process().limit(RLIMIT_RTPRIO) &&
      !task.credentials.can(CAP_SYS_NICE)) {
    return Errno{EPERM};
  }
  target.hints.policy = policy;
  target.hints.priority = priority;
  return {};
}

Status sys_sched_setscheduler(Task& task, Pid tid, int policy, GuestPtr<int> parameter) {
  if (!parameter) return Errno{EINVAL};
  const int priority = TRY(task.memory().load(parameter));
  return set_policy(task, *TRY(find_thread(task, tid)), policy, priority);
}

Result<int> sys_sched_getscheduler(Task& task, Pid tid) { return TRY(hints_of(task, tid)).policy; }

Status sys_sched_setparam(Task& task, Pid tid, GuestPtr<int> parameter) {
  return sys_sched_setscheduler(task, tid, TRY(sys_sched_getscheduler(task, tid)), parameter);
}

Status sys_sched_getparam(Task& task, Pid tid, GuestPtr<int> parameter) {
  if (!parameter) return Errno{EINVAL};
  return task.memory().store(parameter, TRY(hints_of(task, tid)).priority);
}

Status sys_sched_rr_get_interval(Task& task, Pid tid, GuestPtr<timespec> out) {
  const bool unlimited = TRY(hints_of(task, tid)).policy == SCHED_FIFO;
  return task.memory().store(out, to_timespec(unlimited ? 0 : Scheduler::kUsualSlice));
}

// The first version of struct sched_attr.
struct Attributes {
  u32 size;
  i32 policy;
  u64 flags;
  i32 nice;
  i32 priority;
  std::array<u64, 3> deadline_parameters;
};

// The threads that setpriority and ioprio_set name.
Result<std::vector<Task*>> select_threads(Task& task, int kind, int who) {
  if (kind == PRIO_PROCESS) return std::vector{TRY(find_target_task(task, who))};
  if (kind != PRIO_PGRP && kind != PRIO_USER) return Errno{EINVAL};
  const auto id_of = [kind](const Task& thread) {
    return kind == PRIO_PGRP ? thread.process().group
                             : static_cast<int>(thread.credentials.uid.real);
  };
  std::vector<Task*> threads;
  for (const auto& [tid, thread] : task.container().tasks) {
    if (id_of(*thread) == (who == 0 ? id_of(task) : who)) threads.push_back(thread);
  }
  if (threads.empty()) return Errno{ESRCH};
  return threads;
}

// The call's result is never negative, so it counts down from this.
constexpr int kPriorityOfNiceZero = 20;

Result<int> sys_getpriority(Task& task, int kind, int who) {
  int nice = kNiceMax;
  for (const Task* thread : TRY(select_threads(task, kind, who)))
    nice = std::min(nice, thread->hints.nice);
  return kPriorityOfNiceZero - nice;
}

Status sys_setpriority(Task& task, int kind, int who, int wanted) {
  const int nice = std::clamp(wanted, kNiceMin, kNiceMax);
  for (Task* thread : TRY(select_threads(task, kind, who))) {
    TRY(check_may_tune(task, *thread));
    if (nice < thread->hints.nice && !task.credentials.can(CAP_SYS_NICE) &&
        static_cast<u64>(kPriorityOfNiceZero - nice) > thread->process().limit(RLIMIT_NICE)) {
      return Errno{EACCES};
    }
    thread->hints.nice = nice;
  }
  return {};
}

Status sys_sched_getattr(Task& task, Pid tid, GuestPtr<Attributes> out, u32 size, u32 flags) {
  if (!out || size < sizeof(Attributes) || size > kPageSize || flags != 0) return Errno{EINVAL};
  const Task::SchedulingHints hints = TRY(hints_of(task, tid));
  return task.memory().store(out, {sizeof(Attributes), hints.policy & ~SCHED_RESET_ON_FORK, 0,
                                   hints.nice, hints.priority});
}

Status sys_sched_setattr(Task& task, Pid tid, GuestPtr<Attributes> in, u32 flags) {
  if (!in || flags != 0) return Errno{EINVAL};
  const Attributes wanted = TRY(task.memory().load(in));
  if (wanted.policy == SCHED_DEADLINE) return task.unsupported("SCHED_DEADLINE", EPERM);
  TRY(set_policy(task, *TRY(find_thread(task, tid)), wanted.policy, wanted.priority));
  return sys_setpriority(task, PRIO_PROCESS, tid, wanted.nice).ok() ? Status{} : Errno{EPERM};
}

// Their kinds are setpriority's plus one.
Result<int> sys_ioprio_get(Task& task, u32 kind, int who) {
  return TRY(select_threads(task, static_cast<int>(kind - 1), who)).front()->hints.io_priority;
}

Status sys_ioprio_set(Task& task, u32 kind, int who, u16 priority) {
  constexpr int kClassShift = 13;
  constexpr int kRealtimeClass = 1;
  constexpr int kLastClass = 3;
  if (priority >> kClassShift > kLastClass) return Errno{EINVAL};
  if (priority >> kClassShift == kRealtimeClass && !task.credentials.can(CAP_SYS_NICE)) {
    return Errno{EPERM};
  }
  for (Task* thread : TRY(select_threads(task, static_cast<int>(kind - 1), who))) {
    TRY(check_may_tune(task, *thread));
    thread->hints.io_priority = priority;
  }
  return {};
}

constexpr const char* kOnlyKept = "Kept, but it does not sway the schedule";
constexpr std::array kCalls{
    row<sys_sched_yield>(SYS_sched_yield),
    row<sys_sched_getaffinity>(SYS_sched_getaffinity),
    row<sys_sched_setaffinity>(SYS_sched_setaffinity, kOnlyKept),
    row<sys_getcpu>(SYS_getcpu),
    row<sys_sched_get_priority_max>(SYS_sched_get_priority_max),
    row<sys_sched_get_priority_min>(SYS_sched_get_priority_min),
    row<sys_sched_setscheduler>(SYS_sched_setscheduler, kOnlyKept),
    row<sys_sched_getscheduler>(SYS_sched_getscheduler),
    row<sys_sched_setparam>(SYS_sched_setparam, kOnlyKept),
    row<sys_sched_getparam>(SYS_sched_getparam),
    row<sys_sched_rr_get_interval>(SYS_sched_rr_get_interval),
    row<sys_sched_getattr>(SYS_sched_getattr),
    row<sys_sched_setattr>(SYS_sched_setattr, kOnlyKept),
    row<sys_getpriority>(SYS_getpriority),
    row<sys_setpriority>(SYS_setpriority, kOnlyKept),
    row<sys_ioprio_get>(SYS_ioprio_get),
    row<sys_ioprio_set>(SYS_ioprio_set, kOnlyKept),
};

}  // namespace

SyscallFamily scheduling_calls() { return kCalls; }

}  // namespace norn::kernel
