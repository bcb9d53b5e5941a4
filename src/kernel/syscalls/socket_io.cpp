#include <climits>

#include "kernel/ipc/poll.h"
#include "kernel/net/guest_message.h"
#include "kernel/net/socket.h"
#include "kernel/syscalls/families.h"

namespace norn::kernel {
namespace {

using SocketPtr = std::shared_ptr<Socket>;

// struct msghdr, as the kernel reads it.
struct MessageHeader {
  GuestBytes name;
  int name_size;
  GuestPtr<iovec> parts;
  u64 part_count;
  GuestBytes control;
  u64 control_size;
  int flags;
};

// struct mmsghdr.
struct BatchEntry {
  MessageHeader header;
  u32 length;
};

template <class Field, class T>
GuestPtr<Field> field_at(GuestPtr<T> structure, size_t offset) {
  return {structure.address + offset};
}

Result<size_t> sys_sendto(Task& task, Fd fd, GuestBytes bytes, size_t size, int flags,
                          GuestBytes address, int address_size) {
  IoBuffer data = TRY(IoBuffer::of(task.memory(), bytes, std::min(size, IoBuffer::kBytesMax)));
  const SocketPtr socket = TRY(Socket::find(task, fd));
  Outgoing message{data, flags};
  if (address) message.destination = TRY(load_address(task, address, address_size));
  return socket->send(task, message);
}

Result<size_t> sys_recvfrom(Task& task, Fd fd, GuestBytes bytes, size_t size, int flags,
                            GuestBytes address, GuestPtr<int> address_size) {
  IoBuffer data = TRY(IoBuffer::of(task.memory(), bytes, std::min(size, IoBuffer::kBytesMax)));
  const SocketPtr socket = TRY(Socket::find(task, fd));
  Incoming message{data, flags};
  const size_t count = TRY(socket->receive(task, message));
  if (address) TRY(store_address(task, message.source, address, address_size));
  return count;
}

Result<IoBuffer> data_of(Task& task, const MessageHeader& header) {
  if (header.name && header.name_size < 0) return Errno{EINVAL};
  if (header.part_count > IOV_MAX) return Errno{EMSGSIZE};
  return IoBuffer::of(task.memory(), header.parts, header.part_count);
}

struct Sent {
  size_t count;
  bool whole;
};

Result<Sent> send_one(Task& task, Socket& socket, GuestPtr<MessageHeader> in, int flags) {
  const MessageHeader header = TRY(task.memory().load(in));
  IoBuffer data = TRY(data_of(task, header));
  Outgoing message{data, flags};
  if (header.name) {
    message.destination = TRY(
        load_address(task, header.name, std::min<int>(header.name_size, sizeof(sockaddr_storage))));
  }
  message.control = TRY(load_control(task, header.control, header.control_size));
  const size_t count = TRY(socket.send(task, message));
  return Sent{count, data.remaining() == 0};
}

Result<size_t> receive_one(Task& task, Socket& socket, GuestPtr<MessageHeader> out, int flags) {
  const GuestMemory& memory = task.memory();
  const MessageHeader header = TRY(memory.load(out));
  IoBuffer data = TRY(data_of(task, header));
  Incoming message{data, flags, flags & MSG_CMSG_CLOEXEC};
  const size_t count = TRY(socket.receive(task, message));
  const size_t control_size = store_control(task, message, header.control, header.control_size);
  if (header.name) {
    TRY(store_address(task, message.source, header.name,
                      field_at<int>(out, offsetof(MessageHeader, name_size))));
  }
  TRY(memory.store(field_at<int>(out, offsetof(MessageHeader, flags)), message.result_flags));
  TRY(memory.store(field_at<u64>(out, offsetof(MessageHeader, control_size)), control_size));
  return count;
}

Result<size_t> sys_sendmsg(Task& task, Fd fd, GuestPtr<MessageHeader> header, int flags) {
  const SocketPtr socket = TRY(Socket::find(task, fd));
  return TRY(send_one(task, *socket, header, flags)).count;
}

Result<size_t> sys_recvmsg(Task& task, Fd fd, GuestPtr<MessageHeader> header, int flags) {
  const SocketPtr socket = TRY(Socket::find(task, fd));
  return receive_one(task, *socket, header, flags);
}

Status store_length(Task& task, GuestPtr<BatchEntry> entry, size_t length) {
  return task.memory().store(field_at<u32>(entry, offsetof(BatchEntry, length)), length);
}

Result<u32> sys_sendmmsg(Task& task, Fd fd, GuestPtr<BatchEntry> entries, u32 count, int flags) {
  const SocketPtr socket = TRY(Socket::find(task, fd));
  u32 done = 0;
  while (done < std::min<u32>(count, IOV_MAX)) {
    Result<Sent> sent = send_one(task, *socket, (entries + done).as<MessageHeader>(), flags);
    const Status recorded =
        sent.ok() ? store_length(task, entries + done, sent.value().count) : sent.error();
    if (!recorded.ok() && done == 0) return recorded.error();
    if (!recorded.ok()) break;
    ++done;
    if (!sent.value().whole) break;
  }
  return done;
}

// As in Linux, the timeout is only looked at after each message.
Result<u32> sys_recvmmsg(Task& task, Fd fd, GuestPtr<BatchEntry> entries, u32 count, int flags,
                         GuestPtr<timespec> timeout) {
  const Nanos deadline = TRY(deadline_after(task, timeout));
  const SocketPtr socket = TRY(Socket::find(task, fd));
  u32 done = 0;
  while (done < count) {
    Result<size_t> length = receive_one(task, *socket, (entries + done).as<MessageHeader>(), flags);
    const Status recorded =
        length.ok() ? store_length(task, entries + done, length.value()) : length.error();
    if (!recorded.ok()) {
      if (done == 0) return recorded.error();
      const bool is_passing = recorded.is(EAGAIN) || recorded.error() == kRestart;
      if (!is_passing) socket->report_error(recorded.error());
      break;
    }
    ++done;
    if ((flags & MSG_WAITFORONE) != 0) flags |= MSG_DONTWAIT;
    if (deadline <= task.clock().now()) break;
  }
  TRY(task.memory().store_unless_null(
      timeout, to_timespec(std::max<Nanos>(deadline - task.clock().now(), 0))));
  return done;
}

constexpr Syscall kCalls[] = {
    row<sys_sendto>(SYS_sendto, "No MSG_MORE with UDP"),
    row<sys_recvfrom>(SYS_recvfrom),
    row<sys_sendmsg>(SYS_sendmsg),
    row<sys_recvmsg>(SYS_recvmsg),
    row<sys_sendmmsg>(SYS_sendmmsg),
    row<sys_recvmmsg>(SYS_recvmmsg),
};

}  // namespace

SyscallFamily socket_io_calls() { return kCalls; }

}  // namespace norn::kernel
