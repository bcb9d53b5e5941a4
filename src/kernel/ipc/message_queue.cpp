#include "kernel/ipc/message_queue.h"

namespace norn::kernel {
namespace {

constexpr u64 kQueueBytes = 384;

}  // namespace

Result<std::shared_ptr<MessageQueue>> MessageQueue::create(Task& task, u64 /*size*/,
                                                           int /*flags*/) {
  return std::make_shared<MessageQueue>(TRY(Charge::take(task.kernel(), kQueueBytes, ENOMEM)));
}

msqid_ds MessageQueue::status() const {
  return {permissions,      send_time_, receive_time_, change_time,   bytes_,
          messages_.size(), capacity_,  last_sender_,  last_receiver_};
}

Status MessageQueue::set_status(Task& task, const msqid_ds& wanted) {
  if (wanted.msg_qbytes > kDefaultCapacityBytes && !task.credentials.can(CAP_SYS_RESOURCE)) {
    return Errno{EPERM};
  }
  TRY(set_permissions(task, wanted.msg_perm));
  capacity_ = wanted.msg_qbytes;
  waiters.notify();
  return {};
}

Status MessageQueue::send(Task& task, Message message, int flags) {
  TRY(check_access(task, kWrite));
  const size_t size = message.text.size();
  // The capacity limits the number of messages too, or empty ones would have no limit.
  const auto fits = [&] {
    return !removed && bytes_ + size <= capacity_ && messages_.size() < capacity_;
  };
  if ((flags & IPC_NOWAIT) != 0 && !fits()) return Errno{EAGAIN};
  TRY(await(task, kNever, fits));
  messages_.push_back(std::move(message));
  bytes_ += size;
  last_sender_ = task.process().pid;
  send_time_ = wall_seconds(task);
  waiters.notify();
  return {};
}

std::list<MessageQueue::Message>::iterator MessageQueue::choose(long wanted, int flags) {
  if (wanted < 0) {
    const auto lowest = std::ranges::min_element(messages_, {}, &Message::type);
    return lowest != messages_.end() && -lowest->type >= wanted ? lowest : messages_.end();
  }
  const bool excepts = (flags & MSG_EXCEPT) != 0;
  return std::ranges::find_if(messages_, [&](const Message& message) {
    return wanted == 0 || (message.type == wanted) != excepts;
  });
}

Result<MessageQueue::Message> MessageQueue::receive(Task& task, long wanted, size_t room,
                                                    int flags) {
  TRY(check_access(task, kRead));
  const auto has_one = [&] { return choose(wanted, flags) != messages_.end(); };
  if ((flags & IPC_NOWAIT) != 0 && !has_one()) return Errno{ENOMSG};
  TRY(await(task, kNever, has_one));
  const auto chosen = choose(wanted, flags);
  if (chosen->text.size() > room && (flags & MSG_NOERROR) == 0) return Errno{E2BIG};
  Message message = std::move(*chosen);
  messages_.erase(chosen);
  bytes_ -= message.text.size();
  last_receiver_ = task.process().pid;
  receive_time_ = wall_seconds(task);
  waiters.notify();
  return message;
}

}  // namespace norn::kernel
