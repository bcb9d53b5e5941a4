#pragma once

#include "kernel/net/inet_socket.h"
#include "kernel/net/link.h"
#include "kernel/net/multicast.h"

namespace norn::kernel {

class UdpSocket final : public InetSocket {
 public:
  explicit UdpSocket(Seed seed);

  // From the link: a packet for this socket, or one of its own that found no open port.
  void deliver(const UdpPacket& packet);
  void report_refusal(const UdpPacket& packet);
  // By default a socket hears the groups that any other has joined.
  bool hears(const IpAddress& group) const;

  Status connect(Task& task, const SocketAddress& address) override;
  Status shut_down(u8 directions) override;
  Result<std::string> get_option(Task& task, int level, int name) override;
  Status set_option(Task& task, int level, int name, std::string_view value) override;
  std::optional<SocketSummary> summary() const override;
  u32 ready(Task& task) override;

 private:
  bool is_connected() const override { return is_connected_; }
  Status take_port() override;
  Result<size_t> send_message(Task& task, Outgoing& message) override;
  Result<size_t> receive_message(Task& task, Incoming& message) override;
  Result<size_t> unread_bytes() const override { return inbox_.first_size(); }

  Result<Endpoint> parse_destination(const SocketAddress& address) const;
  Result<Flow> permitted_flow_to(Endpoint destination) const;
  Result<UdpPacket> address_packet(Task& task, const Outgoing& message) const;
  Status apply_control(Task& task, const ControlMessage& control, UdpPacket& packet) const;
  std::vector<ControlMessage> describe_arrival(const UdpPacket& packet) const;
  bool has_room() const;
  bool has_level(int level) const { return level != SOL_IPV6 || kind_.family == AF_INET6; }

  bool is_connected_ = false;
  Multicast multicast_;
  DatagramInbox inbox_;
  DatagramInbox errors_;  // For MSG_ERRQUEUE.
};

}  // namespace norn::kernel
