#pragma once

#include "kernel/net/socket.h"

namespace norn::kernel {

// The addressing that TCP and UDP share.
class InetSocket : public Socket {
 public:
  explicit InetSocket(Seed seed);

  Status bind(Task& task, const SocketAddress& address) override;
  SocketAddress name() const override;
  Result<SocketAddress> peer_name() const override;
  Result<std::string> get_option(Task& task, int level, int name) override;
  Status set_option(Task& task, int level, int name, std::string_view value) override;

 protected:
  // The two ends of a conversation.
  struct Flow {
    Endpoint local;
    Endpoint remote;
  };

  virtual bool is_connected() const = 0;
  PortTable& ports() const;
  // Takes the port in `claim_`, or a free one.
  virtual Status take_port();
  // Chooses the local address for reaching `destination`, in which "any" means this host.
  Result<Flow> flow_to(Endpoint destination) const;
  // Forgets the peer, and whatever part of the local address bind(2) did not choose.
  void forget_flow();
  void copy_options_to_claim();
  SocketSummary inet_summary(int state) const;

  PortClaim claim_;  // It holds the addresses even while it holds no port.
  Endpoint bound_;   // As given to bind(2).
};

}  // namespace norn::kernel
