#pragma once

#include <netinet/tcp.h>

#include <optional>

#include "kernel/ipc/byte_queue.h"
#include "kernel/net/link.h"
#include "kernel/net/namespace.h"
#include "kernel/time/clock.h"

namespace norn::kernel {

// One end of a TCP connection: its state machine and its two byte streams. It never sleeps.
class TcpConnection : public std::enable_shared_from_this<TcpConnection>, Pinned {
 public:
  enum class Event : u8 { kStateChanged, kData, kUrgentData, kAcknowledged, kEndOfStream };

  // The socket, for as long as it is open.
  class Owner {
   public:
    virtual ~Owner() = default;
    virtual void on_event(Event event) = 0;
    // The connection is over. `error` may be none.
    virtual void on_finished(Errno error) = 0;
    virtual size_t receive_capacity() const = 0;
    virtual bool refuses_data() const = 0;
    virtual SocketSummary identity() const = 0;
  };

  // Takes a free port if `ends` has none.
  static Result<std::shared_ptr<TcpConnection>> create(NetNamespace& net, Owner& owner, int family,
                                                       const PortUse& ends);
  TcpConnection(NetNamespace& net, Owner& owner, int family, Charge charge);
  ~TcpConnection();

  NetNamespace& net() const { return net_; }
  const PortUse& ends() const { return claim_; }
  TcpConnection* peer() const { return peer_; }
  int state() const { return state_; }
  bool is_over() const { return state_ == TCP_CLOSE || state_ == TCP_TIME_WAIT; }
  bool may_send() const { return state_ == TCP_ESTABLISHED || state_ == TCP_CLOSE_WAIT; }
  SocketSummary summary() const;

  // Opening.
  void connect(int retries);
  void answer(TcpConnection& client, const Segment& syn);
  void meet_itself(const Segment& syn);

  // Sending. With `urgent`, the last byte of `in` is out of band.
  Result<size_t> write(IoBuffer& in, size_t count, bool urgent);
  size_t unacknowledged_bytes() const { return written_ - acknowledged_; }
  size_t unsent_bytes() const { return written_ - sent_; }
  u64 acknowledged_total() const { return acknowledged_; }

  // Receiving. Offsets count from the first unread byte.
  const ByteQueue& inbound() const { return *inbound_; }
  size_t unread_bytes() const { return received_ - read_; }
  u64 received_total() const { return received_; }
  bool has_ended() const { return fin_received_; }
  void consume(size_t count);
  // For use during an event: it sends nothing.
  void skip_byte();
  std::optional<size_t> urgent_offset() const;
  // Tells the other end if it may now send much more than it knows.
  void update_window();

  // Closing.
  void finish_sending();
  void abort();
  // The socket has been closed.
  void orphan();

  // From the link.
  void receive(const Segment& segment);

 private:
  void notify(Event event);
  void transmit_syn();
  void flush();
  u64 open_window();
  void receive_data(const Segment& segment);
  void receive_ack(const Segment& segment);
  void receive_reset();
  void on_timer();
  void change_state(int state);
  void enter_time_wait();
  void close(Errno error);

  NetNamespace& net_;
  Owner* owner_;
  TcpConnection* peer_ = nullptr;  // Null before it answers and after it has gone.
  int family_;
  int state_ = TCP_SYN_SENT;
  Charge charge_;
  PortClaim claim_;
  Timer timer_;
  std::list<std::shared_ptr<TcpConnection>>::iterator registration_;
  int syns_sent_ = 0;
  int syns_max_ = 0;

  std::shared_ptr<ByteQueue> outbound_;  // The peer's `inbound_`.
  u64 written_ = 0;
  u64 sent_ = 0;
  u64 acknowledged_ = 0;
  u64 send_window_end_ = 0;
  u64 urgent_written_end_ = 0;
  u64 urgent_sent_end_ = 0;
  bool fin_pending_ = false;

  std::shared_ptr<ByteQueue> inbound_;
  u64 received_ = 0;
  u64 read_ = 0;
  u64 receive_window_end_ = 0;
  u64 urgent_received_end_ = 0;
  bool fin_received_ = false;
};

}  // namespace norn::kernel
