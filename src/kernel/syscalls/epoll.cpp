#include "kernel/ipc/epoll.h"

#include <climits>

#include "kernel/fs/fd_table.h"
#include "kernel/ipc/poll.h"
#include "kernel/signal/send.h"
#include "kernel/syscalls/families.h"
#include "kernel/task/task.h"

namespace norn::kernel {
namespace {

Result<Fd> sys_epoll_create1(Task& task, int flags) {
  if ((flags & ~EPOLL_CLOEXEC) != 0) return Errno{EINVAL};
  Charge charge = TRY(Charge::take(task.kernel(), sizeof(Epoll), ENFILE));
  return task.files().add(task, std::make_shared<Epoll>(std::move(charge)), flags != 0);
}

Result<Fd> sys_epoll_create(Task& task, int size) {
  if (size <= 0) return Errno{EINVAL};
  return sys_epoll_create1(task, 0);
}

Status sys_epoll_ctl(Task& task, Fd epoll_fd, int operation, Fd fd, GuestPtr<epoll_event> event) {
  const epoll_event request =
      operation == EPOLL_CTL_DEL ? epoll_event{} : TRY(task.memory().load(event));
  const FilePtr instance = TRY(task.files().find(epoll_fd));
  const FilePtr file = TRY(task.files().find(fd));
  if (file->waiters_for(task) == nullptr) return Errno{EPERM};
  auto* epoll = instance->as<Epoll>();
  if (epoll == nullptr || instance == file) return Errno{EINVAL};
  switch (operation) {
    case EPOLL_CTL_ADD:
      return epoll->add(task, fd, *file, request);
    case EPOLL_CTL_MOD:
      return epoll->modify(task, fd, *file, request);
    case EPOLL_CTL_DEL:
      return epoll->remove(fd, *file);
    default:
      return Errno{EINVAL};
  }
}

Result<int> wait_until(Task& task, Fd fd, GuestPtr<epoll_event> out, int count_max,
                       Nanos deadline) {
  if (count_max <= 0 || count_max > int{INT_MAX / sizeof(epoll_event)}) return Errno{EINVAL};
  // An address outside user space is refused even if there is nothing to store.
  TRY(IoBuffer::of(task.memory(), out.as<u8>(), count_max * sizeof(epoll_event)));
  const FilePtr file = TRY(task.files().find(fd));
  auto* epoll = file->as<Epoll>();
  if (epoll == nullptr) return Errno{EINVAL};
  return epoll->wait(task, out, count_max, deadline);
}

Result<int> sys_epoll_wait(Task& task, Fd fd, GuestPtr<epoll_event> out, int count_max,
                           int timeout_ms) {
  return wait_until(task, fd, out, count_max, deadline_after_ms(task, timeout_ms));
}

Result<int> sys_epoll_pwait(Task& task, Fd fd, GuestPtr<epoll_event> out, int count_max,
                            int timeout_ms, GuestPtr<SignalSet> mask, size_t mask_size) {
  TRY(block_signals_during_call(task, mask, mask_size));
  return sys_epoll_wait(task, fd, out, count_max, timeout_ms);
}

Result<int> sys_epoll_pwait2(Task& task, Fd fd, GuestPtr<epoll_event> out, int count_max,
                             GuestPtr<timespec> timeout, GuestPtr<SignalSet> mask,
                             size_t mask_size) {
  const Nanos deadline = TRY(deadline_after(task, timeout));
  TRY(block_signals_during_call(task, mask, mask_size));
  return wait_until(task, fd, out, count_max, deadline);
}

constexpr Syscall kCalls[] = {
    row<sys_epoll_create>(SYS_epoll_create), row<sys_epoll_create1>(SYS_epoll_create1),
    row<sys_epoll_ctl>(SYS_epoll_ctl),       row<sys_epoll_wait>(SYS_epoll_wait),
    row<sys_epoll_pwait>(SYS_epoll_pwait),   row<sys_epoll_pwait2>(SYS_epoll_pwait2),
};

}  // namespace

SyscallFamily epoll_calls() { return kCalls; }

}  // namespace norn::kernel
