#pragma once

#include <mqueue.h>

#include <csignal>
#include <map>

#include "kernel/fs/file.h"
#include "kernel/ipc/byte_queue.h"
#include "kernel/ipc/pseudo_inode.h"

namespace norn::kernel {

class Process;

// A POSIX message queue.
class PosixQueue : Pinned {
 public:
  struct Message {
    u32 priority;
    ByteQueue text;
  };

  // `limits` is null for the defaults.
  static Result<std::shared_ptr<PosixQueue>> create(Task& task, mode_t mode, const mq_attr* limits);
  PosixQueue(Task& creator, Charge charge, mode_t mode, const mq_attr& limits);

  mq_attr attributes() const;
  struct stat stat() const {
    return inode_.stat(S_IFREG | mode_);
  }
  Status check_access(const Task& task, int open_flags) const;
  u32 ready() const;

  // A deadline that has passed still lets a call that need not wait succeed.
  Status send(Task& task, Message message, bool nonblocking, Nanos deadline);
  Result<Message> receive(Task& task, bool nonblocking, Nanos deadline);
  // mq_notify(3). A null event cancels.
  Status subscribe(Task& task, const sigevent* event);

  WaitQueue waiters;

 private:
  void announce(Task& sender);

  Charge charge_;
  PseudoInode inode_;
  mode_t mode_;
  size_t count_max_;
  size_t message_bytes_max_;
  std::multimap<u32, ByteQueue, std::greater<>> messages_;  // By priority.
  u32 sleeping_receivers_ = 0;
  std::weak_ptr<Process> subscriber_;
  int signal_ = 0;
  sigval signal_value_{};
};

class PosixQueueFile final : public File {
 public:
  PosixQueueFile(std::shared_ptr<PosixQueue> queue, std::string name, int flags)
      : File(flags), queue(std::move(queue)), name_(std::move(name)) {}

  Result<struct stat> stat(Task& /*task*/) override { return queue->stat(); }
  std::string link_name(Task& /*task*/) override { return "/" + name_; }
  u32 ready(Task& /*task*/) override { return queue->ready(); }
  WaitQueue* waiters() override { return &queue->waiters; }

  const std::shared_ptr<PosixQueue> queue;

 private:
  std::string name_;
};

}  // namespace norn::kernel
