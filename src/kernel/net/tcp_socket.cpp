#include "kernel/net/tcp_socket.h"

#include <linux/sockios.h>

#include "kernel/net/bytes.h"

namespace norn::kernel {
namespace {

// The defaults in net.ipv4.tcp_wmem and tcp_rmem.
constexpr int kInitialSendBytes = 16 * kKiB;
constexpr int kInitialReceiveBytes = 128 * kKiB;
// On connecting, Linux grows the send buffer to two initial windows of ten segments, each of
// which costs this much with loopback's MTU.
constexpr int kLoopbackSendBytes = 2 * 10 * 131'328;
constexpr u32 kLoopbackSegmentBytes = 65'483;

// struct tcp_info as Linux 6.1 has it. The C library's stops early.
struct TcpInfo {
  tcp_info basic;
  u64 pacing_rate, max_pacing_rate, bytes_acked, bytes_received;
  u32 segments_out, segments_in, unsent_bytes, min_rtt, data_segments_in, data_segments_out;
  u64 delivery_rate, busy_time, rwnd_limited, sndbuf_limited;
  u32 delivered, delivered_ce;
  u64 bytes_sent, bytes_retransmitted;
  u32 dsack_duplicates, reorderings_seen, out_of_order_packets, send_window;
};

}  // namespace

TcpSocket::TcpSocket(Seed seed) : InetSocket(std::move(seed)) {
  options_.send_buffer = kInitialSendBytes;
  options_.receive_buffer = kInitialReceiveBytes;
}

TcpSocket::~TcpSocket() {
  if (connection_ == nullptr) return;
  const bool was_never_accepted = inode().number == 0;
  if (was_never_accepted || (options_.lingers && options_.linger_seconds == 0)) {
    connection_->abort();
  } else {
    connection_->orphan();
  }
}

int TcpSocket::state() const {
  if (is_listening()) return TCP_LISTEN;
  return connection_ == nullptr || connection_->is_over() ? TCP_CLOSE : connection_->state();
}

Status TcpSocket::open_connection(const PortUse& ends) {
  connection_ = TRY(TcpConnection::create(*net_, *this, kind_.family, ends));
  claim_.local = connection_->ends().local;
  claim_.remote = ends.remote;
  if (!options_.send_buffer_is_set) options_.send_buffer = kLoopbackSendBytes;
  return {};
}

void TcpSocket::disconnect() {
  if (connection_ != nullptr) std::exchange(connection_, nullptr)->abort();
  ports().stop_receiving(claim_);
  unaccepted_.clear();
  forget_flow();
  phase_ = Phase::kIdle;
  shut_ = 0;
  waiters_.notify();
}

Status TcpSocket::start_connecting(const SocketAddress& address) {
  const Flow flow = TRY(flow_to(TRY(Endpoint::parse(address, kind_.family))));
  if (net_->is_broadcast(flow.remote.address)) return Errno{ENETUNREACH};
  if (ports().has_connection(flow.local, flow.remote)) return Errno{EADDRNOTAVAIL};
  copy_options_to_claim();
  PortUse ends = claim_;
  ends.local = flow.local;
  ends.remote = flow.remote;
  TRY(open_connection(ends));
  phase_ = Phase::kConnecting;
  error_ = {};
  connection_->connect(options_.value(SOL_TCP, TCP_SYNCNT));
  return {};
}

Status TcpSocket::finish_connecting(Task& task, const SocketAddress& address, Nanos deadline) {
  const bool is_first_call = phase_ == Phase::kIdle;
  if (is_first_call) {
    TRY(start_connecting(address));
    // Even on loopback, the answer is seen only after the call.
    if (deadline <= task.clock().now()) return Errno{EINPROGRESS};
  } else if (phase_ != Phase::kConnecting) {
    return Errno{EISCONN};
  }
  const Status waited = await(task, deadline, kAnyEvent, [&] { return !is_opening(); });
  if (waited.is(EAGAIN)) return Errno{is_first_call ? EINPROGRESS : EALREADY};
  TRY(waited);
  if (!is_connected()) {
    if (!is_listening()) disconnect();
    TRY(take_error());
    return Errno{ECONNABORTED};
  }
  phase_ = Phase::kConnected;
  return {};
}

Status TcpSocket::connect(Task& task, const SocketAddress& address) {
  if (address.size() < sizeof(sa_family_t)) return Errno{EINVAL};
  if (family_of(address) != AF_UNSPEC) {
    return finish_connecting(task, address, deadline_for(options_.send_timeout, nonblocking()));
  }
  if (is_connected() || is_opening()) error_ = Errno{ECONNRESET};
  disconnect();
  return {};
}

Status TcpSocket::listen(Task& /*task*/, u32 backlog) {
  if (phase_ == Phase::kIdle) {
    if (!claim_.held()) TRY(take_port());
    TRY(ports().start_receiving(claim_, *this));
    phase_ = Phase::kListening;
  }
  if (!is_listening()) return Errno{EINVAL};
  backlog_ = backlog;
  return {};
}

void TcpSocket::admit(TcpConnection& client, const Segment& syn) {
  if (unaccepted_.size() > backlog_) return;
  Result<Seed> seed = Seed::make(net_, kind_);
  if (!seed.ok()) return;
  auto server = std::make_shared<TcpSocket>(std::move(seed).value());
  server->options_ = options_;
  PortUse ends = claim_;
  ends.local = client.ends().remote;
  ends.remote = client.ends().local;
  if (!server->open_connection(ends).ok()) return;
  server->phase_ = Phase::kConnected;
  unaccepted_.push_back(server);
  server->connection_->answer(client, syn);
  waiters_.notify(kDataArrived);
}

Result<std::shared_ptr<Socket>> TcpSocket::accept(Task& task) {
  TRY(await(task, deadline_for(options_.receive_timeout, nonblocking()), kReadable,
            [&] { return !unaccepted_.empty() || !is_listening(); }));
  if (!is_listening()) return Errno{EINVAL};
  std::shared_ptr<Socket> accepted = std::move(unaccepted_.front());
  unaccepted_.pop_front();
  return accepted;
}

SocketAddress TcpSocket::last_peer_name() const {
  return claim_.remote.to_socket_address(kind_.family);
}

Status TcpSocket::shut_down(u8 directions) {
  if (is_listening()) {
    if ((directions & kReceiving) != 0) disconnect();
    return {};
  }
  if (is_opening()) {
    error_ = Errno{ECONNRESET};
    disconnect();
    return {};
  }
  const bool was_connected = is_connected();
  shut_ |= directions;
  if (was_connected) {
    phase_ = Phase::kConnected;
    if ((directions & kSending) != 0) connection_->finish_sending();
  }
  waiters_.notify();
  return was_connected ? Status{} : Errno{ENOTCONN};
}

void TcpSocket::on_finished(Errno error) {
  if (error != Errno{}) error_ = error;
  shut_ = kBothDirections;
  if (bound_.port == 0) claim_.release();
  waiters_.notify();
}

std::string TcpSocket::describe_connection() const {
  TcpInfo info{};
  tcp_info& basic = info.basic;
  basic.tcpi_state = state();
  basic.tcpi_snd_cwnd = 10;
  basic.tcpi_reordering = 3;
  info.pacing_rate = info.max_pacing_rate = UINT64_MAX;
  if (is_listening()) {
    basic.tcpi_unacked = unaccepted_.size();
    basic.tcpi_sacked = backlog_;
  } else if (connection_ != nullptr) {
    // The estimates are those of a quiet loopback connection. Times are in microseconds.
    basic.tcpi_options = TCPI_OPT_TIMESTAMPS | TCPI_OPT_SACK | TCPI_OPT_WSCALE;
    basic.tcpi_snd_wscale = basic.tcpi_rcv_wscale = 7;
    basic.tcpi_rto = 204'000;
    basic.tcpi_rtt = info.min_rtt = 20;
    basic.tcpi_rttvar = 10;
    basic.tcpi_pmtu = UINT16_MAX;
    basic.tcpi_snd_ssthresh = INT32_MAX;
    basic.tcpi_snd_mss = basic.tcpi_rcv_mss = basic.tcpi_advmss = kLoopbackSegmentBytes;
    basic.tcpi_rcv_space = basic.tcpi_rcv_ssthresh = kLoopbackSegmentBytes;
    info.bytes_acked = info.bytes_sent = connection_->acknowledged_total();
    info.bytes_received = connection_->received_total();
    info.unsent_bytes = connection_->unsent_bytes();
  }
  return to_bytes(info);
}

Result<std::string> TcpSocket::get_option(Task& task, int level, int name) {
  if (level == SOL_TCP && name == TCP_INFO) return describe_connection();
  if (level == SOL_TCP && name == TCP_MAXSEG && is_connected()) {
    return to_bytes(kLoopbackSegmentBytes);
  }
  return InetSocket::get_option(task, level, name);
}

Status TcpSocket::set_option(Task& task, int level, int name, std::string_view value) {
  TRY(InetSocket::set_option(task, level, name, value));
  if (level != SOL_SOCKET || connection_ == nullptr) return {};
  connection_->update_window();
  if (name == SO_RCVLOWAT) on_event(TcpConnection::Event::kData);
  if (name == SO_SNDBUF) on_event(TcpConnection::Event::kAcknowledged);
  return {};
}

std::optional<SocketSummary> TcpSocket::summary() const {
  // A connection speaks for itself.
  if (!is_listening()) return {};
  SocketSummary summary = identity();
  summary.receive_queue = unaccepted_.size();
  summary.send_queue = backlog_;
  return summary;
}

Result<long> TcpSocket::ioctl(Task& task, u32 request, u64 argument) {
  if (request != SIOCATMARK && request != SIOCOUTQNSD)
    return Socket::ioctl(task, request, argument);
  const size_t unsent = connection_ ? connection_->unsent_bytes() : 0;
  const size_t answer = request == SIOCATMARK ? size_t{urgent_offset() == 0} : unsent;
  TRY(task.memory().store(GuestPtr<int>{argument}, static_cast<int>(answer)));
  return 0;
}

}  // namespace norn::kernel
