// Which sockets there are. Those left out are refused as by a Linux built without them.

#include <linux/netlink.h>

#include "kernel/net/netlink_socket.h"
#include "kernel/net/tcp_socket.h"
#include "kernel/net/udp_socket.h"
#include "kernel/net/unix_socket.h"
#include "kernel/task/container.h"

namespace norn::kernel {
namespace {

using SocketPtr = std::shared_ptr<Socket>;

template <class T>
Result<SocketPtr> make(Task& task, SocketKind kind) {
  auto socket = std::make_shared<T>(TRY(Socket::Seed::make(task.container().net, kind)));
  socket->adopt(task);
  return socket;
}

Errno refuse_raw(Task& task) {
  if (!task.credentials.can(CAP_NET_RAW)) return Errno{EPERM};
  return task.unsupported("raw and packet sockets", EPERM);
}

Result<SocketPtr> make_unix(Task& task, SocketKind kind) {
  if (kind.protocol != 0 && kind.protocol != AF_UNIX) return Errno{EPROTONOSUPPORT};
  const int type = kind.type == SOCK_RAW ? SOCK_DGRAM : kind.type;
  if (type != SOCK_STREAM && type != SOCK_DGRAM && type != SOCK_SEQPACKET) {
    return Errno{ESOCKTNOSUPPORT};
  }
  return make<UnixSocket>(task, {AF_UNIX, type, 0});
}

Result<SocketPtr> make_inet(Task& task, SocketKind kind) {
  if (kind.protocol < 0 || kind.protocol >= IPPROTO_MAX) return Errno{EINVAL};
  const int icmp = kind.family == AF_INET ? int{IPPROTO_ICMP} : int{IPPROTO_ICMPV6};
  switch (kind.type) {
    case SOCK_STREAM:
      if (kind.protocol != 0 && kind.protocol != IPPROTO_TCP) return Errno{EPROTONOSUPPORT};
      return make<TcpSocket>(task, {kind.family, SOCK_STREAM, IPPROTO_TCP});
    case SOCK_DGRAM:
      // By default net.ipv4.ping_group_range admits nobody.
      if (kind.protocol == icmp) return Errno{EACCES};
      if (kind.protocol != 0 && kind.protocol != IPPROTO_UDP) return Errno{EPROTONOSUPPORT};
      return make<UdpSocket>(task, {kind.family, SOCK_DGRAM, IPPROTO_UDP});
    case SOCK_RAW:
      return kind.protocol == 0 ? Errno{EPROTONOSUPPORT} : refuse_raw(task);
    default:
      return Errno{ESOCKTNOSUPPORT};
  }
}

Result<SocketPtr> make_netlink(Task& task, SocketKind kind) {
  if (kind.type != SOCK_RAW && kind.type != SOCK_DGRAM) return Errno{ESOCKTNOSUPPORT};
  if (kind.protocol != NETLINK_ROUTE && kind.protocol != NETLINK_SOCK_DIAG) {
    return Errno{EPROTONOSUPPORT};
  }
  return make<NetlinkSocket>(task, kind);
}

}  // namespace

Result<SocketPtr> Socket::create(Task& task, SocketKind kind) {
  if (kind.family < 0 || kind.family >= AF_MAX) return Errno{EAFNOSUPPORT};
  if (kind.type > SOCK_PACKET) return Errno{EINVAL};
  switch (kind.family) {
    case AF_UNIX:
      return make_unix(task, kind);
    case AF_INET:
    case AF_INET6:
      return make_inet(task, kind);
    case AF_NETLINK:
      return make_netlink(task, kind);
    case AF_PACKET:
      return refuse_raw(task);
    default:
      return Errno{EAFNOSUPPORT};
  }
}

}  // namespace norn::kernel
