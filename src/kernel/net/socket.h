#pragma once

#include <netinet/tcp.h>

#include "kernel/ipc/events.h"
#include "kernel/ipc/pseudo_inode.h"
#include "kernel/net/message.h"
#include "kernel/net/namespace.h"
#include "kernel/net/options.h"
#include "kernel/task/task.h"

namespace norn::kernel {

// What sockets of every family have in common. The defaults refuse, as Linux's do.
class Socket : public File {
 public:
  // What a new socket is made from.
  struct Seed {
    static Result<Seed> make(std::shared_ptr<NetNamespace> net, SocketKind kind);

    std::shared_ptr<NetNamespace> net;
    SocketKind kind;
    Charge charge;
  };

  // socket(2), with no flags in the type.
  static Result<std::shared_ptr<Socket>> create(Task& task, SocketKind kind);
  // The socket behind a descriptor, or ENOTSOCK.
  static Result<std::shared_ptr<Socket>> find(Task& task, Fd fd);

  explicit Socket(Seed seed);
  ~Socket() override;

  SocketKind kind() const { return kind_; }
  const PseudoInode& inode() const { return inode_; }
  // Gives it an inode, which one that waits to be accepted does not have.
  void adopt(Task& owner) { inode_ = PseudoInode::create(owner); }

  virtual Status bind(Task& task, const SocketAddress& address) = 0;
  virtual Status connect(Task& task, const SocketAddress& address) = 0;
  virtual Status pair_with(Task& /*task*/, Socket& /*other*/) { return Errno{EOPNOTSUPP}; }
  virtual Status listen(Task& /*task*/, u32 /*backlog*/) { return Errno{EOPNOTSUPP}; }
  virtual Result<std::shared_ptr<Socket>> accept(Task& /*task*/) { return Errno{EOPNOTSUPP}; }
  // `directions` is made of kReceiving and kSending.
  virtual Status shut_down(u8 /*directions*/) { return Errno{EOPNOTSUPP}; }
  virtual SocketAddress name() const = 0;
  virtual Result<SocketAddress> peer_name() const = 0;
  // For accept(2), which names even a peer that has gone since.
  virtual SocketAddress last_peer_name() const { return peer_name().value(); }
  virtual Result<std::string> get_option(Task& task, int level, int name);
  virtual Status set_option(Task& task, int level, int name, std::string_view value);
  virtual std::optional<SocketSummary> summary() const { return {}; }

  // These two add O_NONBLOCK to the message's flags, and the first raises SIGPIPE.
  Result<size_t> send(Task& task, Outgoing& message);
  Result<size_t> receive(Task& task, Incoming& message);
  // Keeps an error for the next call.
  void report_error(Errno error);

  Result<size_t> read(Task& task, IoBuffer& out, const IoOptions& options) final;
  Result<size_t> write(Task& task, IoBuffer& in, const IoOptions& options) final;
  Result<long> ioctl(Task& task, u32 request, u64 argument) override;
  Result<struct stat> stat(Task& task) final;
  std::string link_name(Task& task) final;
  bool is_socket() const final { return true; }
  WaitQueue* waiters() final { return &waiters_; }

  static constexpr u8 kReceiving = 1;
  static constexpr u8 kSending = 2;
  static constexpr u8 kBothDirections = kReceiving | kSending;

 protected:
  // What Linux passes to those it wakes.
  static constexpr u32 kDataArrived = kReadable | POLLPRI | POLLRDBAND;
  static constexpr u32 kRoomAppeared = kWritable | POLLWRBAND;

  virtual Result<size_t> send_message(Task& task, Outgoing& message) = 0;
  virtual Result<size_t> receive_message(Task& task, Incoming& message) = 0;
  // FIONREAD and SIOCOUTQ.
  virtual Result<size_t> unread_bytes() const = 0;
  virtual Result<size_t> unsent_bytes() const { return 0; }
  virtual bool is_listening() const { return false; }

  // When a call that starts now gives up. It may be now.
  Nanos deadline_for(Nanos timeout, bool dont_wait) const;
  // Fails with EAGAIN at the deadline. A call with a timeout is not restarted after a signal.
  template <class Ready>
  Status await(Task& task, WaitQueue& queue, Nanos deadline, u32 events, Ready ready);
  template <class Ready>
  Status await(Task& task, Nanos deadline, u32 events, Ready ready) {
    return await(task, waiters_, deadline, events | POLLERR, ready);
  }

  bool has_error() const { return error_ != Errno{}; }
  Status take_error() { return std::exchange(error_, Errno{}); }
  bool is_shut(u8 directions) const { return (shut_ & directions) == directions; }
  bool flag(int level, int name) const { return options_.is_on(level, name); }
  // The poll events that follow from the error and the shutdown state.
  u32 common_events() const;
  SocketSummary common_summary(int state) const;
  // How many bytes a read of a stream waits for.
  size_t bytes_awaited(const Incoming& message) const;
  // Adds the control messages of SO_TIMESTAMP and SO_TIMESTAMPNS.
  void add_timestamp(std::vector<ControlMessage>& control, Nanos wall_time) const;

  const std::shared_ptr<NetNamespace> net_;
  const SocketKind kind_;
  SocketOptions options_;
  WaitQueue waiters_;
  Errno error_{};
  u8 shut_ = 0;

 private:
  Charge charge_;
  PseudoInode inode_;
  std::list<Socket*>::iterator registration_;
};

template <class Ready>
Status Socket::await(Task& task, WaitQueue& queue, Nanos deadline, u32 events, Ready ready) {
  if (ready()) return {};
  if (deadline <= task.clock().now()) return Errno{EAGAIN};
  const Status waited = task.wait(queue, deadline, ready, events);
  if (waited.is(ETIMEDOUT)) return Errno{EAGAIN};
  return waited.ok() || deadline == kNever ? waited : Errno{EINTR};
}

// The ioctls about interfaces, which any socket answers. ENOTTY for other requests.
Status interface_ioctl(Task& task, const NetNamespace& net, u32 request, u64 argument);

}  // namespace norn::kernel
