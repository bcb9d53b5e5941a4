#include "kernel/net/inet_socket.h"

#include "kernel/net/bytes.h"

namespace norn::kernel {

InetSocket::InetSocket(Seed seed) : Socket(std::move(seed)), bound_{IpAddress::any(kind_.family)} {
  claim_.local = claim_.remote = bound_;
}

PortTable& InetSocket::ports() const {
  return kind_.type == SOCK_STREAM ? net_->tcp_ports : net_->udp_ports;
}

void InetSocket::copy_options_to_claim() {
  claim_.v6_only = flag(SOL_IPV6, IPV6_V6ONLY);
  claim_.reuse_address = flag(SOL_SOCKET, SO_REUSEADDR);
  claim_.reuse_port = flag(SOL_SOCKET, SO_REUSEPORT);
  claim_.uid = inode().uid;
}

Status InetSocket::take_port() {
  copy_options_to_claim();
  return ports().bind(claim_);
}

// Any user may bind any port, as in a Docker container.
Status InetSocket::bind(Task& /*task*/, const SocketAddress& address) {
  // Old programs leave the family out when they bind to every address.
  SocketAddress given = address;
  if (kind_.family == AF_INET && family_of(given) == AF_UNSPEC &&
      from_bytes<sockaddr_in>(given).sin_addr.s_addr == INADDR_ANY) {
    given[0] = AF_INET;
  }
  const Endpoint wanted = TRY(Endpoint::parse(given, kind_.family));
  const IpAddress& ip = wanted.address;
  if (ip.is_v4() && claim_.v6_only) return Errno{EINVAL};
  if (!ip.is_any() && !net_->is_local(ip) && !ip.is_multicast() && !net_->is_broadcast(ip) &&
      !flag(SOL_IP, IP_FREEBIND) && !flag(SOL_IPV6, IPV6_FREEBIND)) {
    return Errno{EADDRNOTAVAIL};
  }
  if (claim_.held() || claim_.remote.port != 0) return Errno{EINVAL};

  claim_.local = wanted;
  const bool defers_port = wanted.port == 0 && flag(SOL_IP, IP_BIND_ADDRESS_NO_PORT);
  const Status taken = defers_port ? Status{} : take_port();
  if (taken.ok()) {
    bound_ = wanted;
  } else {
    claim_.local = bound_;
  }
  return taken;
}

Result<InetSocket::Flow> InetSocket::flow_to(Endpoint destination) const {
  Endpoint local = claim_.local;
  IpAddress& remote = destination.address;
  if (remote.is_any()) {
    remote = local.address.is_v4() && net_->is_local(local.address)
                 ? local.address
                 : IpAddress::loopback(local.address.is_v4() ? AF_INET : remote.family());
  }
  if (remote.is_v4() && claim_.v6_only) return Errno{ENETUNREACH};
  if (local.address != IpAddress{} && local.address.is_v4() != remote.is_v4()) {
    return Errno{remote.is_v4() ? ENETUNREACH : EAFNOSUPPORT};
  }
  const Route route = TRY(net_->route_to(remote));
  if (!net_->is_local(local.address)) local.address = route.source;
  return Flow{local, destination};
}

void InetSocket::forget_flow() {
  claim_.remote = {IpAddress::any(kind_.family)};
  claim_.local.address = bound_.address;
  if (bound_.port != 0) return;
  claim_.release();
  claim_.local.port = 0;
}

SocketAddress InetSocket::name() const { return claim_.local.to_socket_address(kind_.family); }

Result<SocketAddress> InetSocket::peer_name() const {
  if (!is_connected() || claim_.remote.port == 0) return Errno{ENOTCONN};
  return claim_.remote.to_socket_address(kind_.family);
}

Result<std::string> InetSocket::get_option(Task& task, int level, int name) {
  // No IP options can be set, and sshd asks whether a client has any.
  if (level == SOL_IP && name == IP_OPTIONS) return "";
  if ((level == SOL_IP && name == IP_MTU) || (level == SOL_IPV6 && name == IPV6_MTU)) {
    if (!is_connected()) return Errno{ENOTCONN};
    const u32 mtu = TRY(net_->route_to(claim_.remote.address)).interface->mtu;
    return to_bytes(level == SOL_IP ? std::min<u32>(mtu, UINT16_MAX) : mtu);
  }
  return Socket::get_option(task, level, name);
}

Status InetSocket::set_option(Task& task, int level, int name, std::string_view value) {
  if (kind_.family == AF_INET6 && level == SOL_IPV6 && name == IPV6_V6ONLY &&
      claim_.local.port != 0) {
    return Errno{EINVAL};
  }
  TRY(Socket::set_option(task, level, name, value));
  copy_options_to_claim();
  return {};
}

SocketSummary InetSocket::inet_summary(int state) const {
  SocketSummary summary = common_summary(state);
  summary.local = claim_.local;
  summary.remote = claim_.remote;
  summary.v6_only = claim_.v6_only;
  return summary;
}

}  // namespace norn::kernel
