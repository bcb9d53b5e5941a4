#include "kernel/net/socket.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>

#include "kernel/fs/async_owner.h"
#include "kernel/fs/fd_table.h"
#include "kernel/ipc/pipe.h"
#include "kernel/kernel.h"
#include "kernel/net/bytes.h"

namespace norn::kernel {
namespace {

// About the size of the largest kind, with its options and its entries in tables.
constexpr u64 kSocketBytes = 768;

}  // namespace

Result<Socket::Seed> Socket::Seed::make(std::shared_ptr<NetNamespace> net, SocketKind kind) {
  Charge charge = TRY(Charge::take(net->kernel, kSocketBytes, ENOBUFS));
  return Seed{std::move(net), kind, std::move(charge)};
}

Result<std::shared_ptr<Socket>> Socket::find(Task& task, Fd fd) {
  FilePtr file = TRY(task.files().find(fd));
  if (!file->is_socket()) return Errno{ENOTSOCK};
  return std::static_pointer_cast<Socket>(std::move(file));
}

Socket::Socket(Seed seed)
    : File(O_RDWR),
      net_(std::move(seed.net)),
      kind_(seed.kind),
      charge_(std::move(seed.charge)),
      registration_(net_->sockets.insert(net_->sockets.end(), this)) {}

Socket::~Socket() { net_->sockets.erase(registration_); }

Result<size_t> Socket::send(Task& task, Outgoing& message) {
  if (nonblocking()) message.flags |= MSG_DONTWAIT;
  const Result<size_t> sent = send_message(task, message);
  if (sent.is(EPIPE) && kind_.type == SOCK_STREAM && !message.has(MSG_NOSIGNAL)) {
    return broken_pipe(task);
  }
  return sent;
}

Result<size_t> Socket::receive(Task& task, Incoming& message) {
  if (nonblocking()) message.flags |= MSG_DONTWAIT;
  return receive_message(task, message);
}

Result<size_t> Socket::read(Task& task, IoBuffer& out, const IoOptions& options) {
  if (out.remaining() == 0) return 0;
  Incoming message{out, options.nonblocking ? MSG_DONTWAIT : 0};
  return receive(task, message);
}

Result<size_t> Socket::write(Task& task, IoBuffer& in, const IoOptions& options) {
  Outgoing message{in, options.nonblocking ? MSG_DONTWAIT : 0};
  return send(task, message);
}

void Socket::report_error(Errno error) {
  error_ = error;
  waiters_.notify(POLLERR);
}

Result<long> Socket::ioctl(Task& task, u32 request, u64 argument) {
  const GuestPtr<int> number{argument};
  if (request == FIONREAD || request == SIOCOUTQ) {
    const size_t count = TRY(request == FIONREAD ? unread_bytes() : unsent_bytes());
    TRY(task.memory().store(number, static_cast<int>(count)));
  } else if (request == FIOSETOWN || request == SIOCSPGRP) {
    const Pid id = TRY(task.memory().load(number));
    if (id == INT32_MIN) return Errno{EINVAL};
    TRY(AsyncOwner::of(task, *this).set_owner({id < 0 ? F_OWNER_PGRP : F_OWNER_PID, std::abs(id)}));
  } else if (request == FIOGETOWN || request == SIOCGPGRP) {
    const AsyncOwner::Owner owner = AsyncOwner::of(task, *this).owner;
    TRY(task.memory().store(number, owner.type == F_OWNER_PGRP ? -owner.pid : owner.pid));
  } else {
    TRY(interface_ioctl(task, *net_, request, argument));
  }
  return 0;
}

Result<struct stat> Socket::stat(Task& /*task*/) { return inode_.stat(S_IFSOCK | ACCESSPERMS); }

std::string Socket::link_name(Task& /*task*/) {
  return "socket:[" + std::to_string(inode_.number) + "]";
}

Result<std::string> Socket::get_option(Task& task, int level, int name) {
  switch (level == SOL_SOCKET ? name : 0) {
    case SO_DOMAIN:
      return to_bytes(kind_.family);
    case SO_TYPE:
      return to_bytes(kind_.type);
    case SO_PROTOCOL:
      return to_bytes(kind_.protocol);
    case SO_ERROR:
      return to_bytes(take_error().error());
    case SO_ACCEPTCONN:
      return to_bytes(is_listening() ? 1 : 0);
    case SO_COOKIE:
      return to_bytes(inode_.number);
    case SO_INCOMING_NAPI_ID:
      return to_bytes(0);
    case SO_PEERCRED:
      return to_bytes(ucred{0, ~Uid{0}, ~Gid{0}});
    case SO_PEERGROUPS:
      return Errno{ENODATA};
    case SO_PEERSEC:
      return Errno{ENOPROTOOPT};  // There is no security module.
    default:
      return options_.get(task, kind_, level, name);
  }
}

Status Socket::set_option(Task& task, int level, int name, std::string_view value) {
  return options_.set(task, kind_, level, name, value);
}

Nanos Socket::deadline_for(Nanos timeout, bool dont_wait) const {
  return net_->kernel.clock.after(dont_wait ? 0 : timeout);
}

u32 Socket::common_events() const {
  return (has_error() ? POLLERR : 0) | (is_shut(kBothDirections) ? POLLHUP : 0) |
         (is_shut(kReceiving) ? kReadable | POLLRDHUP : 0);
}

SocketSummary Socket::common_summary(int state) const {
  return {.family = kind_.family,
          .type = kind_.type,
          .state = state,
          .uid = inode_.uid,
          .inode = inode_.number};
}

size_t Socket::bytes_awaited(const Incoming& message) const {
  const size_t room = std::max<size_t>(message.data.remaining(), 1);
  return message.has(MSG_WAITALL) ? room : std::min<size_t>(room, options_.receive_low_water);
}

void Socket::add_timestamp(std::vector<ControlMessage>& control, Nanos wall_time) const {
  if (flag(SOL_SOCKET, SO_TIMESTAMPNS)) {
    control.push_back({SOL_SOCKET, SCM_TIMESTAMPNS, to_bytes(to_timespec(wall_time))});
  } else if (flag(SOL_SOCKET, SO_TIMESTAMP)) {
    control.push_back({SOL_SOCKET, SCM_TIMESTAMP, to_bytes(to_timeval(wall_time))});
  }
}

}  // namespace norn::kernel
