#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include "kernel/fs/fd_table.h"
#include "kernel/ipc/event_files.h"
#include "kernel/syscalls/families.h"
#include "kernel/task/task.h"

namespace norn::kernel {
namespace {

// Each of the three calls spells these two flags as open(2) does.
constexpr int kCommonFlags = O_CLOEXEC | O_NONBLOCK;

template <class T, class... Arguments>
Result<Fd> create(Task& task, int flags, Arguments&&... arguments) {
  auto file =
      std::make_shared<T>(TRY(Charge::take(task.kernel(), EventFile::kBytes, ENFILE)),
                          O_RDWR | (flags & O_NONBLOCK), std::forward<Arguments>(arguments)...);
  return task.files().add(task, std::move(file), (flags & O_CLOEXEC) != 0);
}

// The pointer is good until the call sleeps, and these calls never do.
template <class T>
Result<T*> find(Task& task, Fd fd) {
  T* file = TRY(task.files().find(fd))->template as<T>();
  if (file == nullptr) return Errno{EINVAL};
  return file;
}

Result<Fd> sys_eventfd2(Task& task, u32 count, int flags) {
  if ((flags & ~(kCommonFlags | EFD_SEMAPHORE)) != 0) return Errno{EINVAL};
  return create<CounterFile>(task, flags, count, (flags & EFD_SEMAPHORE) != 0);
}

Result<Fd> sys_eventfd(Task& task, u32 count) { return sys_eventfd2(task, count, 0); }

Result<Fd> sys_timerfd_create(Task& task, int clock_id, int flags) {
  const bool is_alarm = clock_id == CLOCK_REALTIME_ALARM || clock_id == CLOCK_BOOTTIME_ALARM;
  const bool is_plain =
      clock_id == CLOCK_REALTIME || clock_id == CLOCK_MONOTONIC || clock_id == CLOCK_BOOTTIME;
  if ((flags & ~kCommonFlags) != 0 || (!is_alarm && !is_plain)) return Errno{EINVAL};
  if (is_alarm && !task.credentials.can(CAP_WAKE_ALARM)) return Errno{EPERM};
  return create<TimerFile>(task, flags, task.clock(), TRY(Clock::offset_of(clock_id)));
}

Status sys_timerfd_settime(Task& task, Fd fd, int flags, GuestPtr<itimerspec> in,
                           GuestPtr<itimerspec> out) {
  const itimerspec setting = TRY(task.memory().load(in));
  if ((flags & ~(TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET)) != 0) return Errno{EINVAL};
  TimerFile* timer = TRY(find<TimerFile>(task, fd));
  const itimerspec old = timer->setting();
  TRY(timer->set(setting, (flags & TFD_TIMER_ABSTIME) != 0));
  return task.memory().store_unless_null(out, old);
}

Status sys_timerfd_gettime(Task& task, Fd fd, GuestPtr<itimerspec> out) {
  return task.memory().store(out, TRY(find<TimerFile>(task, fd))->setting());
}

Result<Fd> sys_signalfd4(Task& task, Fd fd, GuestPtr<SignalSet> in, size_t mask_size, int flags) {
  if (mask_size != sizeof(SignalSet)) return Errno{EINVAL};
  const SignalSet mask = TRY(task.memory().load(in));
  if ((flags & ~kCommonFlags) != 0) return Errno{EINVAL};
  if (fd == Fd{-1}) fd = TRY(create<SignalFile>(task, flags));
  TRY(find<SignalFile>(task, fd))->set_mask(mask);
  task.process().signal_arrivals.notify();
  return fd;
}

Result<Fd> sys_signalfd(Task& task, Fd fd, GuestPtr<SignalSet> mask, size_t mask_size) {
  return sys_signalfd4(task, fd, mask, mask_size, 0);
}

constexpr Syscall kCalls[] = {
    row<sys_eventfd>(SYS_eventfd),
    row<sys_eventfd2>(SYS_eventfd2),
    row<sys_timerfd_create>(SYS_timerfd_create),
    row<sys_timerfd_settime>(SYS_timerfd_settime),
    row<sys_timerfd_gettime>(SYS_timerfd_gettime),
    row<sys_signalfd>(SYS_signalfd),
    row<sys_signalfd4>(SYS_signalfd4),
};

}  // namespace

SyscallFamily event_file_calls() { return kCalls; }

}  // namespace norn::kernel
