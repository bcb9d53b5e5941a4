#include "kernel/net/link.h"

#include "kernel/net/tcp_socket.h"
#include "kernel/net/udp_socket.h"

namespace norn::kernel {

void carry(TcpConnection& sender, const Segment& segment) {
  if (segment.kind == Segment::Kind::kSyn) {
    const PortUse& ends = sender.ends();
    if (Socket* listener = sender.net().tcp_ports.find_receiver(ends.remote, ends.local)) {
      return static_cast<TcpSocket*>(listener)->admit(sender, segment);
    }
    if (ends.remote == ends.local) return sender.meet_itself(segment);
  } else if (TcpConnection* peer = sender.peer()) {
    return peer->receive(segment);
  }
  if (segment.kind != Segment::Kind::kReset) sender.receive({Segment::Kind::kReset});
}

void carry(NetNamespace& net, const UdpPacket& packet) {
  const IpAddress& to = packet.destination.address;
  if (to.is_multicast() || net.is_broadcast(to)) {
    for (Socket* socket : net.udp_ports.find_all_receivers(packet.destination, packet.source)) {
      auto* receiver = static_cast<UdpSocket*>(socket);
      if (!to.is_multicast() || receiver->hears(to)) receiver->deliver(packet);
    }
  } else if (Socket* receiver = net.udp_ports.find_receiver(packet.destination, packet.source)) {
    static_cast<UdpSocket*>(receiver)->deliver(packet);
  } else if (Socket* sender = net.udp_ports.find_receiver(packet.source, packet.destination)) {
    static_cast<UdpSocket*>(sender)->report_refusal(packet);
  }
}

}  // namespace norn::kernel
