#include "kernel/net/udp_socket.h"

#include <fmt/core.h>
#include <linux/errqueue.h>
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

#include "kernel/kernel.h"
#include "kernel/net/bytes.h"

namespace norn::kernel {
namespace {

// What the 16-bit length fields leave after the headers that they cover.
constexpr size_t kV4PayloadBytesMax = 65'507;
constexpr size_t kV6PayloadBytesMax = 65'527;
// An ICMP error quotes only the start of the packet.
constexpr size_t kQuotedBytesMax = 520;

// A hop limit or traffic class, where -1 means the socket's own.
Status parse_byte(std::string_view data, int& out) {
  const int value = from_bytes<int>(data);
  if (data.size() != sizeof value || value < -1 || value > UINT8_MAX) return Errno{EINVAL};
  if (value >= 0) out = value;
  return {};
}

}  // namespace

UdpSocket::UdpSocket(Seed seed)
    : InetSocket(std::move(seed)), inbox_(net_->kernel), errors_(net_->kernel) {}

Status UdpSocket::take_port() {
  TRY(InetSocket::take_port());
  return ports().start_receiving(claim_, *this);
}

Result<Endpoint> UdpSocket::parse_destination(const SocketAddress& address) const {
  // An IPv6 socket takes plain IPv4 addresses too.
  return Endpoint::parse(address, family_of(address) == AF_INET ? AF_INET : kind_.family);
}

Result<InetSocket::Flow> UdpSocket::permitted_flow_to(Endpoint destination) const {
  const IpAddress& to = destination.address;
  const IpAddress& local = claim_.local.address;
  if (to.is_multicast()) {
    return Flow{{TRY(multicast_.source_for(*net_, to, local)), claim_.local.port}, destination};
  }
  // No route leads to 255.255.255.255, but the socket's own address tells the interface.
  const bool is_limited =
      to == IpAddress::v4(INADDR_BROADCAST) && local.is_v4() && net_->is_local(local);
  const Flow flow = is_limited ? Flow{claim_.local, destination} : TRY(flow_to(destination));
  if (net_->is_broadcast(to) && !flag(SOL_SOCKET, SO_BROADCAST)) return Errno{EACCES};
  return flow;
}

Result<std::string> UdpSocket::get_option(Task& task, int level, int name) {
  if (auto value = multicast_.get(level, name); value && has_level(level)) return *value;
  return InetSocket::get_option(task, level, name);
}

Status UdpSocket::set_option(Task& task, int level, int name, std::string_view value) {
  if (!has_level(level)) return Errno{ENOPROTOOPT};
  if (const std::optional<Status> done = multicast_.set(*net_, level, name, value)) return *done;
  return InetSocket::set_option(task, level, name, value);
}

bool UdpSocket::hears(const IpAddress& group) const {
  if (multicast_.has_joined(group)) return true;
  return options_.value(SOL_IP, IP_MULTICAST_ALL) != 0 &&
         std::ranges::any_of(net_->sockets, [&](Socket* socket) {
           const auto* other = socket->as<UdpSocket>();
           return other != nullptr && other->multicast_.has_joined(group);
         });
}

Status UdpSocket::connect(Task& /*task*/, const SocketAddress& address) {
  if (address.size() < sizeof(sa_family_t)) return Errno{EINVAL};
  if (family_of(address) == AF_UNSPEC) {
    is_connected_ = false;
    forget_flow();
    return {};
  }
  if (!claim_.held() && !take_port().ok()) return Errno{EAGAIN};
  const Flow flow = TRY(permitted_flow_to(TRY(parse_destination(address))));
  claim_.local = flow.local;
  claim_.remote = flow.remote;
  is_connected_ = true;
  return {};
}

Status UdpSocket::shut_down(u8 directions) {
  // This works even when it fails, and programs rely on it to wake a receiver.
  shut_ |= directions;
  waiters_.notify();
  return is_connected_ ? Status{} : Errno{ENOTCONN};
}

Status UdpSocket::apply_control(Task& task, const ControlMessage& control,
                                UdpPacket& packet) const {
  const int level = packet.destination.address.is_v4() ? SOL_IP : SOL_IPV6;
  if (control.level == IPPROTO_UDP) return task.unsupported("UDP segmentation", EINVAL);
  if (control.level != level) return {};
  if (control.is(SOL_IP, IP_TTL) || control.is(SOL_IPV6, IPV6_HOPLIMIT)) {
    return parse_byte(control.data, packet.hop_limit);
  }
  if (control.is(SOL_IP, IP_TOS) && control.data.size() == 1) {
    packet.traffic_class = from_bytes<u8>(control.data);
    return {};
  }
  if (control.is(SOL_IP, IP_TOS) || control.is(SOL_IPV6, IPV6_TCLASS)) {
    return parse_byte(control.data, packet.traffic_class);
  }
  if (!control.is(SOL_IP, IP_PKTINFO) && !control.is(SOL_IPV6, IPV6_PKTINFO)) {
    return task.unsupported(fmt::format("control message {} of level {}", control.type, level),
                            EINVAL);
  }
  const bool is_v4 = level == SOL_IP;
  if (control.data.size() < (is_v4 ? sizeof(in_pktinfo) : sizeof(in6_pktinfo))) {
    return Errno{EINVAL};
  }
  const IpAddress source = is_v4 ? IpAddress::of(from_bytes<in_pktinfo>(control.data).ipi_spec_dst)
                                 : IpAddress::of(from_bytes<in6_pktinfo>(control.data).ipi6_addr);
  if (source.is_any()) return {};
  if (!net_->is_local(source) || source.is_v4() != is_v4) return Errno{EINVAL};
  packet.source.address = source;
  return {};
}

Result<UdpPacket> UdpSocket::address_packet(Task& task, const Outgoing& message) const {
  Endpoint destination = claim_.remote;
  if (!message.destination.empty()) {
    destination = TRY(parse_destination(message.destination));
    if (destination.port == 0) return Errno{EINVAL};
  } else if (!is_connected_) {
    return Errno{EDESTADDRREQ};
  }
  const Flow flow = TRY(permitted_flow_to(destination));
  const bool is_v4 = flow.remote.address.is_v4();
  UdpPacket packet{
      flow.local, flow.remote,
      is_v4 ? options_.value(SOL_IP, IP_TTL) : options_.value(SOL_IPV6, IPV6_UNICAST_HOPS),
      is_v4 ? options_.value(SOL_IP, IP_TOS) : options_.value(SOL_IPV6, IPV6_TCLASS)};
  if (flow.remote.address.is_multicast())
    packet.hop_limit = options_.value(SOL_IP, IP_MULTICAST_TTL);
  for (const ControlMessage& control : message.control) TRY(apply_control(task, control, packet));
  return packet;
}

Result<size_t> UdpSocket::send_message(Task& task, Outgoing& message) {
  if (!claim_.held() && !take_port().ok()) return Errno{EAGAIN};
  if (message.has(MSG_OOB)) return Errno{EOPNOTSUPP};
  if (message.has(MSG_MORE)) return task.unsupported("MSG_MORE on a UDP socket", EOPNOTSUPP);
  UdpPacket packet = TRY(address_packet(task, message));
  const size_t size = message.data.remaining();
  if (size > (packet.destination.address.is_v4() ? kV4PayloadBytesMax : kV6PayloadBytesMax)) {
    return Errno{EMSGSIZE};
  }
  TRY(take_error());
  if (is_shut(kSending)) return Errno{EPIPE};
  std::vector<u8> payload(size);
  if (TRY(message.data.take(payload)) < size) return Errno{EFAULT};
  packet.payload = payload;
  carry(*net_, packet);
  waiters_.notify(kRoomAppeared);  // The packet has left the send buffer.
  return size;
}

std::vector<ControlMessage> UdpSocket::describe_arrival(const UdpPacket& packet) const {
  std::vector<ControlMessage> control;
  add_timestamp(control, net_->kernel.clock.realtime());
  const auto add_if = [&](int level, int option, int type, const auto& value) {
    if (flag(level, option)) control.push_back({level, type, to_bytes(value)});
  };
  const Endpoint& to = packet.destination;
  const int interface = net_->route_to(packet.source.address).value().interface->index;
  add_if(SOL_IPV6, IPV6_RECVPKTINFO, IPV6_PKTINFO,
         in6_pktinfo{to.address.to_in6_addr(), static_cast<u32>(interface)});
  if (to.address.is_v4()) {
    const in_addr address = to.address.to_in_addr();
    add_if(SOL_IP, IP_PKTINFO, IP_PKTINFO, in_pktinfo{interface, address, address});
    add_if(SOL_IP, IP_RECVTTL, IP_TTL, packet.hop_limit);
    add_if(SOL_IP, IP_RECVTOS, IP_TOS, static_cast<u8>(packet.traffic_class));
    add_if(SOL_IP, IP_RECVORIGDSTADDR, IP_ORIGDSTADDR,
           from_bytes<sockaddr_in>(to.to_socket_address(AF_INET)));
  } else {
    add_if(SOL_IPV6, IPV6_RECVHOPLIMIT, IPV6_HOPLIMIT, packet.hop_limit);
    add_if(SOL_IPV6, IPV6_RECVTCLASS, IPV6_TCLASS, packet.traffic_class);
    add_if(SOL_IPV6, IPV6_RECVORIGDSTADDR, IPV6_ORIGDSTADDR,
           from_bytes<sockaddr_in6>(to.to_socket_address(AF_INET6)));
  }
  return control;
}

bool UdpSocket::has_room() const {
  return inbox_.cost() + errors_.cost() <= static_cast<size_t>(options_.receive_buffer);
}

// What finds no room is dropped.
void UdpSocket::deliver(const UdpPacket& packet) {
  if (!has_room()) return;
  const Status queued = inbox_.push(packet.payload, packet.source.to_socket_address(kind_.family),
                                    describe_arrival(packet));
  if (queued.ok()) waiters_.notify(kDataArrived);
}

void UdpSocket::report_refusal(const UdpPacket& packet) {
  const bool is_v4 = packet.destination.address.is_v4();
  const bool keeps_errors = is_v4 ? flag(SOL_IP, IP_RECVERR) : flag(SOL_IPV6, IPV6_RECVERR);
  if (keeps_errors && has_room()) {
    const sock_extended_err error =
        is_v4 ? sock_extended_err{ECONNREFUSED, SO_EE_ORIGIN_ICMP, ICMP_UNREACH, ICMP_UNREACH_PORT}
              : sock_extended_err{ECONNREFUSED, SO_EE_ORIGIN_ICMP6, ICMP6_DST_UNREACH,
                                  ICMP6_DST_UNREACH_NOPORT};
    const bool is_inet = kind_.family == AF_INET;
    const SocketAddress reporter =
        Endpoint{packet.destination.address}.to_socket_address(kind_.family);
    const ControlMessage control{is_inet ? SOL_IP : SOL_IPV6, is_inet ? IP_RECVERR : IPV6_RECVERR,
                                 to_bytes(error) + reporter};
    errors_
        .push(packet.payload.first(std::min(packet.payload.size(), kQuotedBytesMax)),
              packet.destination.to_socket_address(kind_.family), {control})
        .ignore();
  }
  if (keeps_errors || is_connected_) report_error(Errno{ECONNREFUSED});
}

Result<size_t> UdpSocket::receive_message(Task& task, Incoming& message) {
  if (message.has(MSG_ERRQUEUE)) {
    if (errors_.empty()) return Errno{EAGAIN};
    message.result_flags |= MSG_ERRQUEUE;
    const Result<size_t> copied = errors_.pop(message);
    error_ = errors_.empty() ? Errno{} : Errno{ECONNREFUSED};
    return copied;
  }
  const bool dont_wait = message.has(MSG_DONTWAIT);
  TRY(await(task, deadline_for(options_.receive_timeout, dont_wait), kReadable,
            [&] { return has_error() || !inbox_.empty() || (is_shut(kReceiving) && !dont_wait); }));
  TRY(take_error());
  if (inbox_.empty()) return 0;
  return inbox_.pop(message);
}

u32 UdpSocket::ready(Task& /*task*/) {
  return common_events() | kRoomAppeared | (inbox_.empty() ? 0 : kReadable) |
         (errors_.empty() ? 0 : POLLERR);
}

std::optional<SocketSummary> UdpSocket::summary() const {
  if (!claim_.held()) return {};
  SocketSummary summary = inet_summary(is_connected_ ? TCP_ESTABLISHED : TCP_CLOSE);
  summary.receive_queue = inbox_.cost();
  return summary;
}

}  // namespace norn::kernel
