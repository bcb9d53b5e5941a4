#include "kernel/net/socket.h"

#include "kernel/fs/fd_table.h"
#include "kernel/ipc/install.h"
#include "kernel/net/guest_message.h"
#include "kernel/syscalls/families.h"

namespace norn::kernel {
namespace {

using SocketPtr = std::shared_ptr<Socket>;

constexpr int kTypeMask = 0xf;
// No option that we know is longer, so the rest of a value goes unread.
constexpr int kOptionBytesMax = 256;

Status check_flags(int flags) {
  return (flags & ~(SOCK_CLOEXEC | SOCK_NONBLOCK)) == 0 ? Status{} : Errno{EINVAL};
}

Result<SocketPtr> create(Task& task, int family, int type, int protocol) {
  TRY(check_flags(type & ~kTypeMask));
  SocketPtr socket = TRY(Socket::create(task, {family, type & kTypeMask, protocol}));
  socket->flags |= type & SOCK_NONBLOCK;
  return socket;
}

Result<Fd> sys_socket(Task& task, int family, int type, int protocol) {
  return task.files().add(task, TRY(create(task, family, type, protocol)),
                          (type & SOCK_CLOEXEC) != 0);
}

Status sys_socketpair(Task& task, int family, int type, int protocol,
                      GuestPtr<std::array<Fd, 2>> out) {
  const SocketPtr first = TRY(create(task, family, type, protocol));
  const SocketPtr second = TRY(create(task, family, type, protocol));
  TRY(first->pair_with(task, *second));
  return install_pair(task, {first, second}, (type & SOCK_CLOEXEC) != 0, out);
}

Status sys_bind(Task& task, Fd fd, GuestBytes address, int size) {
  const SocketPtr socket = TRY(Socket::find(task, fd));
  return socket->bind(task, TRY(load_address(task, address, size)));
}

Status sys_connect(Task& task, Fd fd, GuestBytes address, int size) {
  const SocketPtr socket = TRY(Socket::find(task, fd));
  return socket->connect(task, TRY(load_address(task, address, size)));
}

Status sys_listen(Task& task, Fd fd, u32 backlog) {
  return TRY(Socket::find(task, fd))->listen(task, std::min(backlog, SocketOptions::kBacklogMax));
}

Result<Fd> sys_accept4(Task& task, Fd fd, GuestBytes address, GuestPtr<int> size, int flags) {
  TRY(task.files().find(fd));
  TRY(check_flags(flags));
  const SocketPtr listener = TRY(Socket::find(task, fd));
  // A server that is out of descriptors must not lose the connection.
  TRY(task.files().lowest_free(task));
  const SocketPtr socket = TRY(listener->accept(task));
  socket->adopt(task);
  socket->flags |= flags & SOCK_NONBLOCK;
  if (address) TRY(store_address(task, socket->last_peer_name(), address, size));
  return task.files().add(task, socket, (flags & SOCK_CLOEXEC) != 0);
}

Result<Fd> sys_accept(Task& task, Fd fd, GuestBytes address, GuestPtr<int> size) {
  return sys_accept4(task, fd, address, size, 0);
}

Status sys_getsockname(Task& task, Fd fd, GuestBytes address, GuestPtr<int> size) {
  return store_address(task, TRY(Socket::find(task, fd))->name(), address, size);
}

Status sys_getpeername(Task& task, Fd fd, GuestBytes address, GuestPtr<int> size) {
  const SocketPtr socket = TRY(Socket::find(task, fd));
  return store_address(task, TRY(socket->peer_name()), address, size);
}

Status sys_shutdown(Task& task, Fd fd, int how) {
  const SocketPtr socket = TRY(Socket::find(task, fd));
  switch (how) {
    case SHUT_RD:
      return socket->shut_down(Socket::kReceiving);
    case SHUT_WR:
      return socket->shut_down(Socket::kSending);
    case SHUT_RDWR:
      return socket->shut_down(Socket::kBothDirections);
    default:
      return Errno{EINVAL};
  }
}

Status sys_setsockopt(Task& task, Fd fd, int level, int name, GuestBytes in, int size) {
  const SocketPtr socket = TRY(Socket::find(task, fd));
  if (size < 0) return Errno{EINVAL};
  return socket->set_option(task, level, name,
                            TRY(load_bytes(task, in, std::min(size, kOptionBytesMax))));
}

Status sys_getsockopt(Task& task, Fd fd, int level, int name, GuestBytes out, GuestPtr<int> size) {
  const SocketPtr socket = TRY(Socket::find(task, fd));
  const int room = TRY(task.memory().load(size));
  if (room < 0) return Errno{EINVAL};
  const std::string value = TRY(socket->get_option(task, level, name));
  const int whole = static_cast<int>(value.size());
  if (level == SOL_SOCKET && name == SO_PEERGROUPS && room < whole) {
    TRY(task.memory().store(size, whole));
    return Errno{ERANGE};
  }
  TRY(task.memory().write(out.address, value.data(), std::min(room, whole)));
  return task.memory().store(size, std::min(room, whole));
}

constexpr Syscall kCalls[] = {
    row<sys_socket>(SYS_socket, "Unix, TCP, UDP and netlink; no raw or packet sockets"),
    row<sys_socketpair>(SYS_socketpair),
    row<sys_bind>(SYS_bind),
    row<sys_connect>(SYS_connect),
    row<sys_listen>(SYS_listen),
    row<sys_accept>(SYS_accept),
    row<sys_accept4>(SYS_accept4),
    row<sys_getsockname>(SYS_getsockname),
    row<sys_getpeername>(SYS_getpeername),
    row<sys_shutdown>(SYS_shutdown),
    row<sys_setsockopt>(SYS_setsockopt, "No filters; close never lingers"),
    row<sys_getsockopt>(SYS_getsockopt),
};

}  // namespace

SyscallFamily socket_calls() { return kCalls; }

}  // namespace norn::kernel
