#include "kernel/ipc/posix_queue.h"

#include <climits>

#include "kernel/fs/fd_table.h"
#include "kernel/fs/mount.h"
#include "kernel/ipc/namespace.h"
#include "kernel/syscalls/families.h"

namespace norn::kernel {
namespace {

// The default of fs.mqueue.queues_max.
constexpr size_t kQueuesMax = 256;

Result<std::string> load_name(Task& task, GuestString in) {
  std::string name = TRY(task.memory().load_string(in, PATH_MAX));
  if (name.empty()) return Errno{ENOENT};
  if (name.find('/') != std::string::npos || name == "." || name == "..") return Errno{EACCES};
  if (name.size() > NAME_MAX) return Errno{ENAMETOOLONG};
  return name;
}

Result<std::shared_ptr<PosixQueueFile>> find(Task& task, Fd fd) {
  auto file = std::dynamic_pointer_cast<PosixQueueFile>(TRY(task.files().find(fd)));
  if (file == nullptr) return Errno{EBADF};
  return file;
}

Result<Nanos> load_deadline(Task& task, GuestPtr<timespec> wall_time) {
  if (!wall_time) return kNever;
  const Nanos time = TRY(to_nanos(TRY(task.memory().load(wall_time))));
  return time == kNever ? kNever : time - TRY(Clock::offset_of(CLOCK_REALTIME));
}

Result<Fd> sys_mq_open(Task& task, GuestString in_name, int flags, u32 mode,
                       GuestPtr<mq_attr> in_limits) {
  const mq_attr limits = in_limits ? TRY(task.memory().load(in_limits)) : mq_attr{};
  const std::string name = TRY(load_name(task, in_name));
  TRY(task.files().lowest_free(task));
  auto& queues = ipc_of(task).posix_queues;
  if (const auto found = queues.find(name); found != queues.end()) {
    if ((flags & O_CREAT) != 0 && (flags & O_EXCL) != 0) return Errno{EEXIST};
    if ((flags & O_ACCMODE) == O_ACCMODE) return Errno{EINVAL};
    TRY(found->second->check_access(task, flags));
  } else {
    if ((flags & O_CREAT) == 0) return Errno{ENOENT};
    if (queues.size() >= kQueuesMax && !task.credentials.can(CAP_SYS_RESOURCE)) {
      return Errno{ENOSPC};
    }
    queues.emplace(name, TRY(PosixQueue::create(task, mode & ~task.fs().umask,
                                                in_limits ? &limits : nullptr)));
  }
  return task.files().add(
      task, std::make_shared<PosixQueueFile>(queues[name], name, flags & (O_ACCMODE | O_NONBLOCK)),
      true);
}

Status sys_mq_unlink(Task& task, GuestString name) {
  auto& queues = ipc_of(task).posix_queues;
  const auto found = queues.find(TRY(load_name(task, name)));
  if (found == queues.end()) return Errno{ENOENT};
  if (found->second->stat().st_uid != task.credentials.uid.fs &&
      !task.credentials.can(CAP_FOWNER)) {
    return Errno{EPERM};
  }
  queues.erase(found);
  return {};
}

Status sys_mq_timedsend(Task& task, Fd fd, GuestBytes in, size_t size, u32 priority,
                        GuestPtr<timespec> timeout) {
  const Nanos deadline = TRY(load_deadline(task, timeout));
  if (priority >= MQ_PRIO_MAX) return Errno{EINVAL};
  const auto file = TRY(find(task, fd));
  if (!file->writable()) return Errno{EBADF};
  if (std::cmp_greater(size, file->queue->attributes().mq_msgsize)) return Errno{EMSGSIZE};
  PosixQueue::Message message{priority, {task.kernel(), ENOMEM}};
  IoBuffer text = TRY(IoBuffer::of(task.memory(), in, size));
  TRY(message.text.append_all(text, size));
  return file->queue->send(task, std::move(message), file->nonblocking(), deadline);
}

Result<size_t> sys_mq_timedreceive(Task& task, Fd fd, GuestBytes out, size_t room,
                                   GuestPtr<u32> priority, GuestPtr<timespec> timeout) {
  const Nanos deadline = TRY(load_deadline(task, timeout));
  const auto file = TRY(find(task, fd));
  if (!file->readable()) return Errno{EBADF};
  if (std::cmp_less(room, file->queue->attributes().mq_msgsize)) return Errno{EMSGSIZE};
  const auto message = TRY(file->queue->receive(task, file->nonblocking(), deadline));
  const size_t size = message.text.size();
  TRY(task.memory().store_unless_null(priority, message.priority));
  IoBuffer text = TRY(IoBuffer::of(task.memory(), out, size));
  TRY(message.text.peek_all(text, 0, size));
  return size;
}

Status sys_mq_notify(Task& task, Fd fd, GuestPtr<sigevent> in) {
  const sigevent event = in ? TRY(task.memory().load(in)) : sigevent{};
  return TRY(find(task, fd))->queue->subscribe(task, in ? &event : nullptr);
}

Status sys_mq_getsetattr(Task& task, Fd fd, GuestPtr<mq_attr> in, GuestPtr<mq_attr> out) {
  const long wanted = in ? TRY(task.memory().load(in)).mq_flags : 0;
  if ((wanted & ~O_NONBLOCK) != 0) return Errno{EINVAL};
  const auto file = TRY(find(task, fd));
  mq_attr old = file->queue->attributes();
  old.mq_flags = file->flags & O_NONBLOCK;
  if (in) file->flags = (file->flags & ~O_NONBLOCK) | static_cast<int>(wanted);
  return task.memory().store_unless_null(out, old);
}

constexpr Syscall kCalls[] = {
    row<sys_mq_open>(SYS_mq_open, "Queues do not appear in /dev/mqueue"),
    row<sys_mq_unlink>(SYS_mq_unlink),
    row<sys_mq_timedsend>(SYS_mq_timedsend),
    row<sys_mq_timedreceive>(SYS_mq_timedreceive),
    row<sys_mq_notify>(SYS_mq_notify, "No SIGEV_THREAD"),
    row<sys_mq_getsetattr>(SYS_mq_getsetattr),
};

}  // namespace

SyscallFamily posix_queue_calls() { return kCalls; }

}  // namespace norn::kernel
