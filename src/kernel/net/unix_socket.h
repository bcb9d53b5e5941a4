#pragma once

#include "kernel/net/socket.h"

namespace norn::kernel {

// A socket of AF_UNIX: stream, datagram or sequenced packet. A packet waits in its receiver's
// inbox and counts against its sender's buffer.
class UnixSocket final : public Socket {
 public:
  using Socket::Socket;
  ~UnixSocket() override;

  Status bind(Task& task, const SocketAddress& address) override;
  Status connect(Task& task, const SocketAddress& address) override;
  Status pair_with(Task& task, Socket& other) override;
  Status listen(Task& task, u32 backlog) override;
  Result<std::shared_ptr<Socket>> accept(Task& task) override;
  Status shut_down(u8 directions) override;
  SocketAddress name() const override;
  Result<SocketAddress> peer_name() const override;
  Result<std::string> get_option(Task& task, int level, int name) override;
  std::optional<SocketSummary> summary() const override;
  u32 ready(Task& task) override;

 private:
  using Ptr = std::shared_ptr<UnixSocket>;
  using WeakPtr = std::weak_ptr<UnixSocket>;

  // For SO_PEERCRED and SO_PEERGROUPS.
  struct Identity {
    ucred credentials;
    std::vector<Gid> groups;
  };
  // What a send passes beside its bytes.
  struct Extras {
    ucred credentials;
    std::vector<FilePtr> files;
  };
  struct Packet {
    ByteQueue payload;
    Charge overhead;
    size_t cost;
    WeakPtr sender;
    std::string sender_name;
    Extras extras;
    Nanos sent_at;  // On the wall clock.
  };
  using Packets = std::list<Packet>;

  // Passes on the news that a datagram peer's inbox has room.
  struct RoomRelay final : Waiter {
    explicit RoomRelay(WaitQueue& to) : to(to) {}
    void notify(u32 /*events*/) override {
      unlink();
      to.notify(kRoomAppeared);
    }
    WaitQueue& to;
  };

  Ptr self() { return std::static_pointer_cast<UnixSocket>(shared_from_this()); }
  bool is_datagram() const { return kind_.type == SOCK_DGRAM; }
  bool is_listening() const override { return own_identity_ != nullptr; }
  static std::shared_ptr<const Identity> identity_of(const Task& task);
  static SocketAddress to_address(const std::string& name);

  // Names and connections: unix_socket.cpp.
  Status bind_abstract(const std::string& name);
  void bind_automatically();
  void bind_if_passing_credentials();
  Result<Ptr> look_up(Task& task, const SocketAddress& address) const;
  void set_peer(UnixSocket& peer, std::shared_ptr<const Identity> identity);
  Status connect_datagram(Task& task, const SocketAddress& address);
  Status connect_to_listener(Task& task, UnixSocket& listener);
  bool accepts_datagrams_from(const UnixSocket& sender) const;
  bool is_full_for(const UnixSocket& sender) const;
  Status await_room_in(Task& task, Ptr target, Nanos deadline);

  // Packets: unix_transfer.cpp.
  Result<size_t> send_message(Task& task, Outgoing& message) override;
  Result<size_t> receive_message(Task& task, Incoming& message) override;
  Result<size_t> unread_bytes() const override;
  Result<size_t> unsent_bytes() const override { return outstanding_cost_; }
  bool is_writable() const;
  Status await_send_buffer(Task& task, Nanos deadline);
  Status enqueue(UnixSocket& receiver, IoBuffer& data, size_t size, Extras& extras);
  Result<size_t> send_stream(Task& task, Outgoing& message, Extras extras, Nanos deadline);
  Result<Ptr> find_recipient(Task& task, const Outgoing& message);
  Result<size_t> send_packet(Task& task, Outgoing& message, Extras extras, Nanos deadline);
  void describe_sender(const Packet& packet, Incoming& message) const;
  void take_files(Packet& packet, Incoming& message);
  void drop_first_packet();
  void drop_packets();
  Result<bool> read_packets(Incoming& message, size_t& done, std::optional<ucred>& writer);
  Result<size_t> receive_stream(Task& task, Incoming& message, Nanos deadline);
  Result<size_t> receive_packet(Task& task, Incoming& message, Nanos deadline);

  // Passed files and credentials: unix_rights.cpp.
  static Result<Extras> parse_extras(Task& task, const std::vector<ControlMessage>& control);
  static void collect_garbage(NetNamespace& net);

  std::string name_;  // A path, or a NUL and an abstract name.
  bool owns_abstract_name_ = false;
  u64 node_ = 0;

  bool is_connected_ = false;  // It stays so after the peer has closed.
  WeakPtr peer_;
  std::string peer_name_;
  std::shared_ptr<const Identity> peer_identity_;

  std::shared_ptr<const Identity> own_identity_;  // A listener's.
  u32 backlog_ = 0;
  std::list<Ptr> unaccepted_;

  Packets inbox_;
  size_t inbox_bytes_ = 0;
  size_t outstanding_cost_ = 0;  // Of the packets it sent that are still unread.
  WaitQueue room_waiters_;       // Those that want to connect or send to it.
  RoomRelay room_relay_{waiters_};
};

}  // namespace norn::kernel
