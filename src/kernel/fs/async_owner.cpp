#include "kernel/fs/async_owner.h"

#include "kernel/signal/send.h"
#include "kernel/task/container.h"
#include "kernel/task/task.h"

namespace norn::kernel {

AsyncOwner& AsyncOwner::of(Task& task, File& file) {
  if (!file.async_owner) file.async_owner = std::make_shared<AsyncOwner>(task.container(), file);
  return *file.async_owner;
}

void AsyncOwner::enable(Task& task, File& file, Fd fd, bool on) {
  if (file.waiters() == nullptr || on == ((file.flags & O_ASYNC) != 0)) return;
  file.flags ^= O_ASYNC;
  AsyncOwner& self = of(task, file);
  self.fd_ = fd;
  self.unlink();
  if (on) file.waiters()->add(self);
}

Status AsyncOwner::set_owner(Owner wanted) {
  if (wanted.type != F_OWNER_TID && wanted.type != F_OWNER_PID && wanted.type != F_OWNER_PGRP) {
    return Errno{EINVAL};
  }
  const auto names = [&](const auto& entry) {
    return entry.first == wanted.pid || entry.second->group == wanted.pid;
  };
  if (wanted.pid != 0 && container_.find_task(wanted.pid) == nullptr &&
      std::ranges::none_of(container_.processes, names)) {
    return Errno{ESRCH};
  }
  owner = wanted;
  return {};
}

void AsyncOwner::notify(u32 events) {
  const bool input = file_.readable() && (events & (POLLIN | POLLHUP | POLLERR)) != 0;
  // A socket tells of room only after a write found none, which we cannot know here.
  const bool output = !file_.readable() && (events & (POLLOUT | POLLERR)) != 0;
  if (owner.pid == 0 || (!input && !output)) return;

  siginfo_t info = make_signal_info(SIGIO);
  if (signal != 0) {
    info = make_signal_info(signal, input ? POLL_IN : POLL_OUT);
    info.si_band = input ? POLLIN | POLLRDNORM : POLLOUT | POLLWRNORM | POLLWRBAND;
    info.si_fd = static_cast<int>(fd_);
  }
  send(info);
}

void AsyncOwner::send(const siginfo_t& info) {
  if (owner.type == F_OWNER_PGRP) {
    send_signal_to_group(container_, owner.pid, info);
  } else if (owner.type == F_OWNER_PID) {
    if (Process* process = container_.find_process(owner.pid)) send_signal(*process, info);
  } else if (Task* task = container_.find_task(owner.pid)) {
    send_signal(*task, info);
  }
}

}  // namespace norn::kernel
