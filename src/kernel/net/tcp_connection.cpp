#include "kernel/net/tcp_connection.h"

#include "kernel/kernel.h"

namespace norn::kernel {
namespace {

using Kind = Segment::Kind;

// How long Linux keeps TIME_WAIT, and a closed socket's FIN_WAIT2.
constexpr Nanos kLingerTime = 60 * kSecond;
// Its first wait for an answer to a SYN, which doubles up to the second.
constexpr Nanos kSynTimeout = kSecond;
constexpr Nanos kSynTimeoutMax = 120 * kSecond;
// net.ipv4.tcp_max_tw_buckets on a small machine. Past it, connections skip TIME_WAIT.
constexpr size_t kTimeWaitMax = 4096;
// A connection, its queue and its entries in tables.
constexpr u64 kConnectionBytes = 576;

}  // namespace

Result<std::shared_ptr<TcpConnection>> TcpConnection::create(NetNamespace& net, Owner& owner,
                                                             int family, const PortUse& ends) {
  auto connection = std::make_shared<TcpConnection>(
      net, owner, family, TRY(Charge::take(net.kernel, kConnectionBytes, ENOBUFS)));
  static_cast<PortUse&>(connection->claim_) = ends;
  if (ends.local.port != 0) {
    net.tcp_ports.share(connection->claim_);
  } else if (!net.tcp_ports.bind(connection->claim_).ok()) {
    return Errno{EADDRNOTAVAIL};
  }
  connection->registration_ = net.connections.insert(net.connections.end(), connection);
  return connection;
}

TcpConnection::TcpConnection(NetNamespace& net, Owner& owner, int family, Charge charge)
    : net_(net),
      owner_(&owner),
      family_(family),
      charge_(std::move(charge)),
      timer_(net.kernel.clock, [this] { on_timer(); }),
      inbound_(std::make_shared<ByteQueue>(net.kernel, ENOBUFS)) {}

TcpConnection::~TcpConnection() {
  if (peer_ != nullptr) peer_->peer_ = nullptr;
}

SocketSummary TcpConnection::summary() const {
  const bool has_socket = owner_ != nullptr && state_ != TCP_TIME_WAIT;
  SocketSummary summary = has_socket ? owner_->identity() : SocketSummary{family_, SOCK_STREAM};
  summary.state = state_;
  summary.local = claim_.local;
  summary.remote = claim_.remote;
  summary.receive_queue = has_socket ? unread_bytes() : 0;
  summary.send_queue = unacknowledged_bytes();
  return summary;
}

void TcpConnection::notify(Event event) {
  if (owner_ != nullptr) owner_->on_event(event);
}

void TcpConnection::connect(int retries) {
  syns_max_ = 1 + retries;
  transmit_syn();
}

// A listener whose queue is full ignores a SYN, so the timer matters even on loopback.
void TcpConnection::transmit_syn() {
  const Nanos timeout = std::min(kSynTimeout << std::min(syns_sent_++, 7), kSynTimeoutMax);
  carry(*this, {.kind = Kind::kSyn, .window_end = open_window()});
  if (state_ == TCP_SYN_SENT) timer_.set(net_.kernel.clock.after(timeout));
}

void TcpConnection::answer(TcpConnection& client, const Segment& syn) {
  peer_ = &client;
  client.peer_ = this;
  outbound_ = client.inbound_;
  client.outbound_ = inbound_;
  send_window_end_ = syn.window_end;
  state_ = TCP_ESTABLISHED;
  carry(*this, {.kind = Kind::kSynAck, .window_end = open_window()});
}

// A socket that connects to its own address is TCP's "simultaneous open".
void TcpConnection::meet_itself(const Segment& syn) { answer(*this, syn); }

Result<size_t> TcpConnection::write(IoBuffer& in, size_t count, bool urgent) {
  const size_t taken = TRY(outbound_->append(in, count));
  written_ += taken;
  if (urgent && in.remaining() == 0) urgent_written_end_ = written_;
  flush();
  return taken;
}

void TcpConnection::flush() {
  const u64 end = std::min(written_, send_window_end_);
  const bool fin = fin_pending_ && end == written_;
  if (end == sent_ && !fin && urgent_sent_end_ == urgent_written_end_) return;
  sent_ = end;
  urgent_sent_end_ = urgent_written_end_;
  if (fin) fin_pending_ = false;
  carry(*this, {.kind = Kind::kData, .fin = fin, .end = end, .urgent_end = urgent_sent_end_});
}

// A window that has been offered is never taken back.
u64 TcpConnection::open_window() {
  if (owner_ != nullptr) {
    receive_window_end_ = std::max(receive_window_end_, read_ + owner_->receive_capacity());
  }
  return receive_window_end_;
}

void TcpConnection::update_window() {
  if (fin_received_ || is_over() || state_ == TCP_SYN_SENT) return;
  const u64 known = receive_window_end_ - received_;
  const u64 possible_end = read_ + owner_->receive_capacity();
  if (possible_end <= received_ + 2 * known) return;
  carry(*this, {.kind = Kind::kAck, .end = received_, .window_end = open_window()});
}

void TcpConnection::consume(size_t count) {
  inbound_->discard(count);
  read_ += count;
  update_window();
}

void TcpConnection::skip_byte() {
  inbound_->discard(1);
  ++read_;
}

std::optional<size_t> TcpConnection::urgent_offset() const {
  if (urgent_received_end_ <= read_) return {};
  return urgent_received_end_ - 1 - read_;
}

void TcpConnection::receive(const Segment& segment) {
  const std::shared_ptr<TcpConnection> keep_alive = shared_from_this();
  switch (segment.kind) {
    case Kind::kSyn:
      fail("a SYN reached a connection");
    case Kind::kSynAck:
      timer_.cancel();
      send_window_end_ = segment.window_end;
      return change_state(TCP_ESTABLISHED);
    case Kind::kData:
      return receive_data(segment);
    case Kind::kAck:
      return receive_ack(segment);
    case Kind::kReset:
      return receive_reset();
  }
}

void TcpConnection::receive_data(const Segment& segment) {
  const bool has_bytes = segment.end > received_;
  if (has_bytes && (owner_ == nullptr || owner_->refuses_data())) {
    carry(*this, {Kind::kReset});
    return close(Errno{ECONNRESET});
  }
  if (segment.urgent_end > urgent_received_end_) {
    // The owner still sees the old mark.
    notify(Event::kUrgentData);
    urgent_received_end_ = segment.urgent_end;
  }
  received_ = segment.end;
  fin_received_ = segment.fin;
  if (has_bytes) notify(Event::kData);
  if (segment.fin) notify(Event::kEndOfStream);
  carry(*this, {Kind::kAck, segment.fin, received_, open_window()});
  if (!segment.fin) return;
  if (state_ == TCP_ESTABLISHED) change_state(TCP_CLOSE_WAIT);
  if (state_ == TCP_FIN_WAIT1) change_state(TCP_CLOSING);
  if (state_ == TCP_FIN_WAIT2) enter_time_wait();
}

void TcpConnection::receive_ack(const Segment& segment) {
  const bool advanced = segment.end > acknowledged_;
  acknowledged_ = segment.end;
  send_window_end_ = segment.window_end;
  if (advanced) notify(Event::kAcknowledged);
  if (!segment.fin) return flush();
  if (state_ == TCP_FIN_WAIT1) change_state(TCP_FIN_WAIT2);
  if (state_ == TCP_CLOSING) enter_time_wait();
  if (state_ == TCP_LAST_ACK) close({});
}

void TcpConnection::receive_reset() {
  switch (state_) {
    case TCP_SYN_SENT:
      return close(Errno{ECONNREFUSED});
    case TCP_CLOSE_WAIT:
      return close(Errno{EPIPE});
    default:
      return close(Errno{ECONNRESET});
  }
}

void TcpConnection::finish_sending() {
  if (!may_send()) return;
  state_ = state_ == TCP_ESTABLISHED ? TCP_FIN_WAIT1 : TCP_LAST_ACK;
  fin_pending_ = true;
  flush();
}

void TcpConnection::abort() {
  owner_ = nullptr;
  if (is_over()) return;
  if (state_ != TCP_SYN_SENT) carry(*this, {Kind::kReset});
  close({});
}

void TcpConnection::orphan() {
  if (state_ == TCP_SYN_SENT || unread_bytes() > 0) return abort();
  owner_ = nullptr;
  if (state_ == TCP_FIN_WAIT2) change_state(TCP_FIN_WAIT2);
  finish_sending();
}

void TcpConnection::on_timer() {
  const std::shared_ptr<TcpConnection> keep_alive = shared_from_this();
  if (state_ == TCP_SYN_SENT && syns_sent_ < syns_max_) return transmit_syn();
  close(Errno{ETIMEDOUT});
}

void TcpConnection::change_state(int state) {
  state_ = state;
  if (state == TCP_FIN_WAIT2 && owner_ == nullptr) timer_.set(net_.kernel.clock.after(kLingerTime));
  notify(Event::kStateChanged);
}

void TcpConnection::enter_time_wait() {
  if (net_.time_wait_count >= kTimeWaitMax) return close({});
  ++net_.time_wait_count;
  state_ = TCP_TIME_WAIT;
  timer_.set(net_.kernel.clock.after(kLingerTime));
  if (owner_ != nullptr) owner_->on_finished({});
}

void TcpConnection::close(Errno error) {
  if (state_ == TCP_CLOSE) return;
  const bool was_over = std::exchange(state_, TCP_CLOSE) == TCP_TIME_WAIT;
  if (was_over) --net_.time_wait_count;
  timer_.cancel();
  claim_.release();
  outbound_.reset();
  written_ = sent_ = acknowledged_;
  if (TcpConnection* peer = std::exchange(peer_, nullptr)) peer->peer_ = nullptr;
  if (owner_ != nullptr && !was_over) owner_->on_finished(error);
  net_.connections.erase(registration_);
}

}  // namespace norn::kernel
