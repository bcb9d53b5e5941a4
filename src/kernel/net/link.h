#pragma once

#include <span>

#include "kernel/net/address.h"

// The one place where anything passes from one TCP or UDP socket to another. Delay, loss and
// partitions belong here. The only link is loopback, which delivers at once.
namespace norn::kernel {

class NetNamespace;
class TcpConnection;

// News from one end of a connection to the other. It holds no bytes: both ends share the queue
// that they wait in, and a segment says how far the receiver may read. Positions count the bytes
// of one direction from its start.
struct Segment {
  enum class Kind : u8 { kSyn, kSynAck, kData, kAck, kReset };

  Kind kind;
  bool fin = false;    // The data ends the stream, or that end is acknowledged.
  u64 end = 0;         // Of the bytes sent, or of those acknowledged.
  u64 window_end = 0;  // How far the other end may send.
  u64 urgent_end = 0;  // Just after the latest urgent byte.
};

struct UdpPacket {
  Endpoint source;
  Endpoint destination;
  int hop_limit = 0;
  int traffic_class = 0;
  std::span<u8> payload;
};

// The other end may answer before these return.
void carry(TcpConnection& sender, const Segment& segment);
void carry(NetNamespace& net, const UdpPacket& packet);

}  // namespace norn::kernel
