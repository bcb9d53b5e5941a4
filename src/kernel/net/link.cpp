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
  if (Socket* receiver = net.udp_ports.find_receiver(packet.destination, packet.source)) {
    static_cast<UdpSocket*>(receiver)->deliver(packet);
  } else if (!net.is_broadcast(packet.destination.address)) {
    Socket* sender = net.udp_ports.find_receiver(packet.source, packet.destination);
    if (sender != nullptr) static_cast<UdpSocket*>(sender)->report_refusal(packet);
  }
}

}  // namespace norn::kernel
