#pragma once

#include <list>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "kernel/net/port_table.h"

namespace norn::kernel {

class File;
class Kernel;
class TcpConnection;
class UnixSocket;

struct Interface {
  struct Address {
    IpAddress network() const { return ip.with_host_bits(prefix_length, false); }
    IpAddress broadcast() const { return ip.with_host_bits(prefix_length, true); }
    bool reaches(const IpAddress& other) const {
      return other.with_host_bits(prefix_length, false) == network();
    }

    IpAddress ip;
    u8 prefix_length = 0;
  };

  static constexpr u32 kQueueLength = 1000;  // In packets: only ever shown.

  bool is_loopback() const;

  int index = 0;
  std::string name;
  u32 flags = 0;  // IFF_*.
  u32 mtu = 0;
  u16 hardware_type = 0;  // ARPHRD_*.
  std::array<u8, 6> hardware_address{};
  std::vector<Address> addresses;
};

// The way to a destination.
struct Route {
  const Interface* interface = nullptr;
  IpAddress source;
};

// A socket, as /proc/net and sock_diag show it.
struct SocketSummary {
  int family = 0;
  int type = 0;
  int state = 0;  // TCP_*, for every kind of socket.
  Endpoint local;
  Endpoint remote;
  std::string unix_name;
  u64 unix_peer_inode = 0;
  bool v6_only = false;
  size_t receive_queue = 0;  // For a listener, these two count connections and its backlog.
  size_t send_queue = 0;
  Uid uid = 0;
  u64 inode = 0;
};

// What the namespaces of one kernel share.
class Network : Pinned {
 public:
  // Closing a socket closes the files in its queue, which may be such sockets too. This does it
  // in a loop, where recursion would overflow the stack.
  void release_in_flight(std::vector<std::shared_ptr<File>> files);
  bool is_releasing() const { return is_releasing_; }

  std::map<u64, UnixSocket*> unix_nodes;  // By the number of the node in a file system.
  size_t files_in_flight = 0;

 private:
  std::vector<std::shared_ptr<File>> to_release_;
  bool is_releasing_ = false;
};

class NetNamespace : Pinned {
 public:
  explicit NetNamespace(Kernel& kernel);
  ~NetNamespace();

  // ENODEV if there is none.
  Result<const Interface*> find_interface(std::string_view name) const;
  Result<const Interface*> find_interface(int index) const;
  // Whether a socket can be bound to it.
  bool is_local(const IpAddress& address) const;
  bool is_broadcast(const IpAddress& address) const;
  Result<Route> route_to(const IpAddress& destination) const;
  // Of one family and type, oldest first. For AF_UNIX the type is ignored.
  std::vector<SocketSummary> summarize(int family, int type) const;

  Kernel& kernel;
  const std::shared_ptr<Network> network;
  std::vector<Interface> interfaces;

  PortTable tcp_ports{false};
  PortTable udp_ports{true};
  std::map<std::pair<int, std::string>, UnixSocket*> abstract_names;  // By type and name.
  u32 last_automatic_name = 0;
  std::set<std::pair<int, u32>> netlink_ports;  // By protocol and port.

  std::list<Socket*> sockets;
  size_t time_wait_count = 0;
  // A connection outlives its socket, until its last bytes and its TIME_WAIT are over.
  std::list<std::shared_ptr<TcpConnection>> connections;
};

}  // namespace norn::kernel
