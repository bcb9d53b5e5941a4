#pragma once

#include <map>
#include <vector>

#include "kernel/abi/types.h"
#include "kernel/net/address.h"

namespace norn::kernel {

class PortTable;
class Socket;

// What a socket or connection asks of a port.
struct PortUse {
  bool accepts(const IpAddress& address) const;

  Endpoint local;
  Endpoint remote;  // Its port is 0 unless it is connected.
  bool v6_only = false;
  bool reuse_address = false;
  bool reuse_port = false;
  Uid uid = 0;
};

// A use of a port, which holds it until released or destroyed.
class PortClaim : public PortUse, Pinned {
 public:
  ~PortClaim() { release(); }
  bool held() const { return table_ != nullptr; }
  void release();

 private:
  friend class PortTable;
  using Claims = std::multimap<u16, PortClaim*>;

  PortTable* table_ = nullptr;
  Claims::iterator entry_;
  Socket* receiver_ = nullptr;
};

// The TCP ports or the UDP ports of a namespace.
class PortTable : Pinned {
 public:
  // With TCP, SO_REUSEADDR does not let two sockets listen on one port. With UDP it does.
  explicit PortTable(bool receivers_share) : receivers_share_(receivers_share) {}

  // Takes the claim's port, or a free one if that is 0. EADDRINUSE if it cannot.
  Status bind(PortClaim& claim);
  // Takes it whoever else has: for a connection made on a port that its socket had bound.
  void share(PortClaim& claim);
  // Sends `socket` what arrives for a claim that is held, if no other socket objects.
  Status start_receiving(PortClaim& claim, Socket& socket);
  void stop_receiving(PortClaim& claim);

  // The socket that gets what `remote` sends to `local`, or null.
  Socket* find_receiver(const Endpoint& local, const Endpoint& remote) const;
  // Every socket that could: for broadcasts.
  std::vector<Socket*> find_all_receivers(const Endpoint& local, const Endpoint& remote) const;
  bool has_connection(const Endpoint& local, const Endpoint& remote) const;

 private:
  friend class PortClaim;
  // The default of net.ipv4.ip_local_port_range.
  static constexpr u16 kFirstEphemeralPort = 32'768;
  static constexpr u16 kLastEphemeralPort = 60'999;

  bool conflicts(const PortClaim& claim) const;
  Result<u16> find_free_port(u16 avoided);

  bool receivers_share_;
  PortClaim::Claims claims_;
  PortClaim::Claims receivers_;  // Apart, because a server's port has a claim per connection.
  u16 last_ephemeral_port_ = kFirstEphemeralPort;
};

}  // namespace norn::kernel
