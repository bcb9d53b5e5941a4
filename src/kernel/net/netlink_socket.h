#pragma once

#include "kernel/net/netlink_message.h"
#include "kernel/net/socket.h"

namespace norn::kernel {

// A line to the kernel, which answers each request as it is sent. Interfaces never change, so
// a socket that joins a group hears nothing.
class NetlinkSocket final : public Socket {
 public:
  explicit NetlinkSocket(Seed seed);
  ~NetlinkSocket() override;

  Status bind(Task& task, const SocketAddress& address) override;
  Status connect(Task& task, const SocketAddress& address) override;
  SocketAddress name() const override;
  Result<SocketAddress> peer_name() const override;
  Status set_option(Task& task, int level, int name, std::string_view value) override;
  u32 ready(Task& task) override;

 private:
  Result<size_t> send_message(Task& task, Outgoing& message) override;
  Result<size_t> receive_message(Task& task, Incoming& message) override;
  Result<size_t> unread_bytes() const override { return Errno{ENOTTY}; }

  void take_port_if_unbound(Task& task);
  Status check_addressed_to_kernel(Task& task, const SocketAddress& address);
  std::string frame(const NetlinkRequest& request, const NetlinkMessage& reply, u16 flags) const;
  void post(std::string datagram);
  void answer(Task& task, const NetlinkRequest& request);

  u32 port_ = 0;
  u32 groups_ = 0;
  DatagramInbox inbox_;
};

}  // namespace norn::kernel
