#include "kernel/net/options.h"

#include <fmt/core.h>
#include <linux/netlink.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <sys/socket.h>

#include <climits>

#include "kernel/net/bytes.h"
#include "kernel/net/namespace.h"
#include "kernel/task/container.h"
#include "kernel/task/task.h"

namespace norn::kernel {
namespace {

// The floors of SO_SNDBUF and SO_RCVBUF.
constexpr int kSendBufferBytesMin = 4608;
constexpr int kReceiveBufferBytesMin = 2304;

struct IntegerOption {
  int level;
  int name;
  int initial = 0;
  // With no range it is a flag. Where the range starts at -1, that asks for the initial value.
  int low = 0;
  int high = 0;
};

// Many of these tune how packets cross a wire, and so can only be read back.
constexpr IntegerOption kIntegerOptions[] = {
    {SOL_SOCKET, SO_REUSEADDR},
    {SOL_SOCKET, SO_REUSEPORT},
    {SOL_SOCKET, SO_KEEPALIVE},
    {SOL_SOCKET, SO_BROADCAST},
    {SOL_SOCKET, SO_OOBINLINE},
    {SOL_SOCKET, SO_PASSCRED},
    {SOL_SOCKET, SO_PASSSEC},
    {SOL_SOCKET, SO_TIMESTAMP},
    {SOL_SOCKET, SO_TIMESTAMPNS},
    {SOL_SOCKET, SO_DEBUG},
    {SOL_SOCKET, SO_DONTROUTE},
    {SOL_SOCKET, SO_NO_CHECK},
    {SOL_SOCKET, SO_RXQ_OVFL},
    {SOL_SOCKET, SO_PRIORITY, 0, INT_MIN, INT_MAX},
    {SOL_SOCKET, SO_MARK, 0, INT_MIN, INT_MAX},
    {SOL_SOCKET, SO_BUSY_POLL, 0, 0, INT_MAX},
    {SOL_SOCKET, SO_INCOMING_CPU, -1, INT_MIN, INT_MAX},
    {SOL_SOCKET, SO_MAX_PACING_RATE, -1, INT_MIN, INT_MAX},

    {SOL_IP, IP_TOS, 0, INT_MIN, INT_MAX},
    {SOL_IP, IP_TTL, 64, -1, 255},
    {SOL_IP, IP_PKTINFO},
    {SOL_IP, IP_RECVERR},
    {SOL_IP, IP_RECVTTL},
    {SOL_IP, IP_RECVTOS},
    {SOL_IP, IP_RECVOPTS},
    {SOL_IP, IP_RECVORIGDSTADDR},
    {SOL_IP, IP_FREEBIND},
    {SOL_IP, IP_BIND_ADDRESS_NO_PORT},
    {SOL_IP, IP_MTU_DISCOVER, IP_PMTUDISC_WANT, 0, IP_PMTUDISC_OMIT},
    {SOL_IP, IP_MULTICAST_TTL, 1, -1, 255},
    {SOL_IP, IP_MULTICAST_LOOP, 1},
    {SOL_IP, IP_MULTICAST_ALL, 1},

    {SOL_IPV6, IPV6_V6ONLY},
    {SOL_IPV6, IPV6_TCLASS, 0, -1, 255},
    {SOL_IPV6, IPV6_UNICAST_HOPS, 64, -1, 255},
    {SOL_IPV6, IPV6_RECVPKTINFO},
    {SOL_IPV6, IPV6_RECVERR},
    {SOL_IPV6, IPV6_RECVHOPLIMIT},
    {SOL_IPV6, IPV6_RECVTCLASS},
    {SOL_IPV6, IPV6_RECVORIGDSTADDR},
    {SOL_IPV6, IPV6_FREEBIND},
    {SOL_IPV6, IPV6_DONTFRAG},
    {SOL_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_WANT, 0, IPV6_PMTUDISC_OMIT},
    {SOL_IPV6, IPV6_MULTICAST_HOPS, 1, -1, 255},
    {SOL_IPV6, IPV6_MULTICAST_LOOP, 1, 0, 1},
    {SOL_IPV6, IPV6_MULTICAST_ALL, 1},

    {SOL_TCP, TCP_NODELAY},
    {SOL_TCP, TCP_CORK},
    {SOL_TCP, TCP_QUICKACK, 1},
    {SOL_TCP, TCP_THIN_LINEAR_TIMEOUTS, 0, 0, 1},
    {SOL_TCP, TCP_INQ, 0, 0, 1},
    {SOL_TCP, TCP_MAXSEG, 536, 0, 32'767},
    {SOL_TCP, TCP_KEEPIDLE, 7200, 1, 32'767},
    {SOL_TCP, TCP_KEEPINTVL, 75, 1, 32'767},
    {SOL_TCP, TCP_KEEPCNT, 9, 1, 127},
    {SOL_TCP, TCP_SYNCNT, 6, 1, 127},
    {SOL_TCP, TCP_USER_TIMEOUT, 0, 0, INT_MAX},
    {SOL_TCP, TCP_LINGER2, 60, INT_MIN, INT_MAX},
    {SOL_TCP, TCP_DEFER_ACCEPT, 0, INT_MIN, INT_MAX},
    {SOL_TCP, TCP_WINDOW_CLAMP, 0, INT_MIN, INT_MAX},
    {SOL_TCP, TCP_NOTSENT_LOWAT, 0, INT_MIN, INT_MAX},
    {SOL_TCP, TCP_FASTOPEN, 0, 0, INT_MAX},
    {SOL_TCP, TCP_FASTOPEN_CONNECT, 0, 0, 1},

    {SOL_NETLINK, NETLINK_EXT_ACK},
    {SOL_NETLINK, NETLINK_CAP_ACK},
    {SOL_NETLINK, NETLINK_NO_ENOBUFS},
    {SOL_NETLINK, NETLINK_GET_STRICT_CHK},
};

template <class Options>
auto* find_option(Options& options, int level, int name) {
  const auto found = std::ranges::find_if(
      options, [&](const auto& option) { return option.level == level && option.name == name; });
  return found == std::end(options) ? nullptr : &*found;
}

// The highest option number that Linux 6.1 has at `level`, or 0 if this socket has no such level.
int last_option(SocketKind kind, int level) {
  const bool is_inet = kind.family == AF_INET || kind.family == AF_INET6;
  switch (level) {
    case SOL_SOCKET:
      return SO_RCVMARK;
    case SOL_IP:
      return is_inet ? IP_UNICAST_IF : 0;
    case SOL_IPV6:
      return kind.family == AF_INET6 ? IPV6_FREEBIND : 0;
    case SOL_TCP:
      return is_inet && kind.type == SOCK_STREAM ? TCP_TX_DELAY : 0;
    case SOL_UDP:
      return is_inet && kind.type == SOCK_DGRAM ? UDP_GRO : 0;
    case SOL_NETLINK:
      return kind.family == AF_NETLINK ? NETLINK_GET_STRICT_CHK : 0;
    default:
      return 0;
  }
}

// Finds an option that is an integer, and tells one that Linux lacks from one that we do.
Result<const IntegerOption*> look_up(Task& task, SocketKind kind, int level, int name) {
  const int last = last_option(kind, level);
  if (last == 0 && kind.family == AF_UNIX) return Errno{EOPNOTSUPP};
  if (name <= 0 || name > last) return Errno{ENOPROTOOPT};
  if (const IntegerOption* option = find_option(kIntegerOptions, level, name)) return option;
  return task.unsupported(fmt::format("socket option {} of level {}", name, level), ENOPROTOOPT);
}

Result<Nanos> parse_timeout(std::string_view value) {
  if (value.size() < sizeof(timeval)) return Errno{EINVAL};
  const auto time = from_bytes<timeval>(value);
  if (time.tv_usec < 0 || time.tv_usec >= kSecond / kMicrosecond) return Errno{EDOM};
  if (time.tv_sec < 0) return 0;
  const Nanos timeout = TRY(to_nanos(time));
  return timeout == 0 ? kNever : timeout;
}

std::string format_timeout(Nanos timeout) {
  return to_bytes(to_timeval(timeout == kNever ? 0 : timeout));
}

}  // namespace

int SocketOptions::value(int level, int name) const {
  if (const Setting* setting = find_option(settings_, level, name)) return setting->value;
  return find_option(kIntegerOptions, level, name)->initial;
}

bool SocketOptions::is_on(int level, int name) const {
  const Setting* setting = find_option(settings_, level, name);
  return setting != nullptr && setting->value != 0;
}

Status SocketOptions::set_integer(Task& task, SocketKind kind, int level, int name,
                                  std::string_view value) {
  const IntegerOption& option = *TRY(look_up(task, kind, level, name));
  int number = from_bytes<int>(value);
  if (value.size() < sizeof number) {
    // For old programs' sake, these may be one byte.
    if (level != SOL_IP) return Errno{EINVAL};
    number = from_bytes<u8>(value);
  }
  if (option.low == option.high) {
    number = number != 0 ? 1 : 0;
  } else if (number < option.low || number > option.high) {
    return Errno{EINVAL};
  } else if (number == -1 && option.low == -1) {
    number = option.initial;
  }
  if (Setting* setting = find_option(settings_, level, name)) {
    setting->value = number;
  } else {
    settings_.push_back({level, name, number});
  }
  return {};
}

Status SocketOptions::set_buffer(Task& task, int name, int bytes) {
  const bool forced = name == SO_SNDBUFFORCE || name == SO_RCVBUFFORCE;
  if (forced && !task.credentials.can(CAP_NET_ADMIN)) return Errno{EPERM};
  // Linux doubles the request, to allow for its own overhead.
  const int doubled = 2 * (forced ? std::clamp(bytes, 0, INT_MAX / 2)
                                  : static_cast<int>(std::min<u32>(bytes, kDefaultBufferBytes)));
  if (name == SO_SNDBUF || name == SO_SNDBUFFORCE) {
    send_buffer = std::max(doubled, kSendBufferBytesMin);
    send_buffer_is_set = true;
  } else {
    receive_buffer = std::max(doubled, kReceiveBufferBytesMin);
  }
  return {};
}

Status SocketOptions::set_at_socket_level(Task& task, SocketKind kind, int name,
                                          std::string_view value) {
  if (name == SO_BINDTODEVICE) {
    const std::string_view device = until_nul(value.substr(0, IFNAMSIZ - 1));
    if (!device.empty()) TRY(task.container().net->find_interface(device));
    bound_device = device;
    return {};
  }
  if (value.size() < sizeof(int)) return Errno{EINVAL};
  const int number = from_bytes<int>(value);
  switch (name) {
    case SO_SNDBUF:
    case SO_RCVBUF:
    case SO_SNDBUFFORCE:
    case SO_RCVBUFFORCE:
      return set_buffer(task, name, number);
    case SO_RCVLOWAT:
      receive_low_water = number < 0 ? INT_MAX : std::max(number, 1);
      return {};
    case SO_SNDTIMEO:
      send_timeout = TRY(parse_timeout(value));
      return {};
    case SO_RCVTIMEO:
      receive_timeout = TRY(parse_timeout(value));
      return {};
    case SO_LINGER:
      if (value.size() < sizeof(linger)) return Errno{EINVAL};
      lingers = number != 0;
      if (lingers) linger_seconds = from_bytes<linger>(value).l_linger;
      return {};
    case SO_TYPE:
    case SO_DOMAIN:
    case SO_PROTOCOL:
    case SO_ERROR:
    case SO_ACCEPTCONN:
    case SO_SNDLOWAT:
    case SO_PEERCRED:
      return Errno{ENOPROTOOPT};
    default:
      return set_integer(task, kind, SOL_SOCKET, name, value);
  }
}

Status SocketOptions::set(Task& task, SocketKind kind, int level, int name,
                          std::string_view value) {
  if (level == SOL_SOCKET) return set_at_socket_level(task, kind, name, value);
  if (level == SOL_TCP && name == TCP_CONGESTION && last_option(kind, level) > 0) {
    if (value.empty()) return Errno{EINVAL};
    if (until_nul(value) != "cubic" && until_nul(value) != "reno") return Errno{ENOENT};
    congestion_control = until_nul(value);
    return {};
  }
  return set_integer(task, kind, level, name, value);
}

Result<std::string> SocketOptions::get(Task& task, SocketKind kind, int level, int name) const {
  if (level != SOL_SOCKET && level != SOL_IP && last_option(kind, level) == 0) {
    return Errno{kind.family == AF_INET6 || kind.family == AF_NETLINK ? ENOPROTOOPT : EOPNOTSUPP};
  }
  if (level == SOL_TCP && name == TCP_CONGESTION) {
    return to_bytes(from_bytes<std::array<char, 16>>(congestion_control));
  }
  switch (level == SOL_SOCKET ? name : 0) {
    case SO_SNDBUF:
      return to_bytes(send_buffer);
    case SO_RCVBUF:
      return to_bytes(receive_buffer);
    case SO_RCVLOWAT:
      return to_bytes(receive_low_water);
    case SO_SNDLOWAT:
      return to_bytes(1);
    case SO_SNDTIMEO:
      return format_timeout(send_timeout);
    case SO_RCVTIMEO:
      return format_timeout(receive_timeout);
    case SO_LINGER:
      return to_bytes(linger{lingers ? 1 : 0, linger_seconds});
    case SO_BINDTODEVICE:
      return bound_device.empty() ? "" : bound_device + '\0';
    default:
      TRY(look_up(task, kind, level, name));
      return to_bytes(value(level, name));
  }
}

}  // namespace norn::kernel
