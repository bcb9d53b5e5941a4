#pragma once

#include <sys/msg.h>

#include <list>

#include "kernel/ipc/byte_queue.h"
#include "kernel/ipc/sysv_object.h"

namespace norn::kernel {

// A System V message queue.
class MessageQueue : public SysvObject {
 public:
  // The defaults of kernel.msgmni, msgmax and msgmnb.
  static constexpr size_t kCountMax = 32'000;
  static constexpr size_t kMessageBytesMax = 8192;
  static constexpr size_t kDefaultCapacityBytes = 16'384;

  struct Message {
    long type;
    ByteQueue text;
    Charge overhead;
  };

  static Result<std::shared_ptr<MessageQueue>> create(Task& task, u64 size, int flags);
  using SysvObject::SysvObject;

  static u64 size() { return 0; }
  msqid_ds status() const;
  Status set_status(Task& task, const msqid_ds& wanted);

  Status send(Task& task, Message message, int flags);
  // `wanted` and `flags` choose as in msgrcv(2). `room` is the size of the caller's buffer.
  Result<Message> receive(Task& task, long wanted, size_t room, int flags);

 private:
  std::list<Message>::iterator choose(long wanted, int flags);

  std::list<Message> messages_;
  size_t bytes_ = 0;
  size_t capacity_ = kDefaultCapacityBytes;
  Pid last_sender_ = 0;
  Pid last_receiver_ = 0;
  time_t send_time_ = 0;
  time_t receive_time_ = 0;
};

}  // namespace norn::kernel
