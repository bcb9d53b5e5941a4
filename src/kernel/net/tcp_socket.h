#pragma once

#include "kernel/net/inet_socket.h"
#include "kernel/net/tcp_connection.h"

namespace norn::kernel {

// The calls on a TCP socket: what blocks, what is ready, and which error comes first.
class TcpSocket final : public InetSocket, TcpConnection::Owner {
 public:
  explicit TcpSocket(Seed seed);
  ~TcpSocket() override;

  // A SYN has reached this listener.
  void admit(TcpConnection& client, const Segment& syn);

  Status connect(Task& task, const SocketAddress& address) override;
  Status listen(Task& task, u32 backlog) override;
  Result<std::shared_ptr<Socket>> accept(Task& task) override;
  Status shut_down(u8 directions) override;
  SocketAddress last_peer_name() const override;
  Result<std::string> get_option(Task& task, int level, int name) override;
  Status set_option(Task& task, int level, int name, std::string_view value) override;
  std::optional<SocketSummary> summary() const override;
  Result<long> ioctl(Task& task, u32 request, u64 argument) override;
  u32 ready(Task& task) override;

 private:
  // As the program knows it, which lags behind the connection's state.
  enum class Phase : u8 { kIdle, kConnecting, kConnected, kListening };

  int state() const;
  bool is_connected() const override {
    return connection_ && !is_opening() && state() != TCP_CLOSE;
  }
  bool is_opening() const { return state() == TCP_SYN_SENT; }
  bool is_listening() const override { return phase_ == Phase::kListening; }
  Status open_connection(const PortUse& ends);
  Status start_connecting(const SocketAddress& address);
  Status finish_connecting(Task& task, const SocketAddress& address, Nanos deadline);
  void disconnect();
  std::string describe_connection() const;

  // In tcp_stream.cpp.
  Result<size_t> send_message(Task& task, Outgoing& message) override;
  Result<size_t> receive_message(Task& task, Incoming& message) override;
  Result<size_t> unread_bytes() const override;
  Result<size_t> unsent_bytes() const override;
  size_t send_room() const;
  bool is_writable() const;
  Result<size_t> send_some(Task& task, Outgoing& message, Nanos deadline);
  size_t queued_bytes() const { return connection_ ? connection_->unread_bytes() : 0; }
  std::optional<size_t> urgent_offset() const;
  bool hides_urgent_byte() const { return !flag(SOL_SOCKET, SO_OOBINLINE); }
  Result<size_t> receive_urgent(Incoming& message);
  Result<size_t> receive_queued(Incoming& message, size_t& offset);
  Result<bool> await_bytes(Task& task, size_t offset, bool has_copied, Nanos deadline);

  void on_event(TcpConnection::Event event) override;
  void on_finished(Errno error) override;
  size_t receive_capacity() const override;
  bool refuses_data() const override { return is_shut(kBothDirections); }
  SocketSummary identity() const override { return inet_summary(state()); }

  Phase phase_ = Phase::kIdle;
  bool awaits_room_ = false;  // Only then does Linux wake writers.
  bool urgent_byte_taken_ = false;
  u32 backlog_ = 0;
  std::shared_ptr<TcpConnection> connection_;
  std::list<std::shared_ptr<TcpSocket>> unaccepted_;
};

}  // namespace norn::kernel
