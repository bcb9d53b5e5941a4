// The part of TcpSocket that moves bytes.

#include "kernel/fs/async_owner.h"
#include "kernel/kernel.h"
#include "kernel/net/bytes.h"
#include "kernel/net/tcp_socket.h"
#include "kernel/signal/send.h"

namespace norn::kernel {
namespace {

// Half the largest buffer in net.ipv4.tcp_rmem, to which Linux limits SO_RCVLOWAT.
constexpr int kLowWaterBytesMax = 3 * kMiB;

// When buffers take much of memory, Linux shrinks them. Writers then block sooner, and do not fail.
constexpr u64 kPressureBytes = Charge::kTotalBytesMax / 4;
constexpr int kBufferBytesUnderPressure = 4 * kKiB;

int moderate(const Kernel& kernel, int buffer_bytes) {
  return kernel.charged_bytes < kPressureBytes ? buffer_bytes
                                               : std::min(buffer_bytes, kBufferBytesUnderPressure);
}

}  // namespace

size_t TcpSocket::receive_capacity() const {
  return std::max(moderate(net_->kernel, options_.receive_buffer),
                  std::min(options_.receive_low_water, kLowWaterBytesMax));
}

size_t TcpSocket::send_room() const {
  const size_t capacity = moderate(net_->kernel, options_.send_buffer);
  return capacity - std::min(capacity, connection_ ? connection_->unacknowledged_bytes() : 0);
}

// A third of the buffer is free.
bool TcpSocket::is_writable() const {
  return connection_ == nullptr || send_room() >= connection_->unacknowledged_bytes() / 2;
}

std::optional<size_t> TcpSocket::urgent_offset() const {
  return connection_ ? connection_->urgent_offset() : std::nullopt;
}

void TcpSocket::on_event(TcpConnection::Event event) {
  using enum TcpConnection::Event;
  switch (event) {
    case kStateChanged:
      return waiters_.notify();
    case kEndOfStream:
      shut_ |= kReceiving;
      return;
    case kData:
      return waiters_.notify(kDataArrived);
    case kUrgentData:
      // An urgent byte that the reader has reached is lost; one further on joins the stream.
      if (urgent_offset() == 0 && queued_bytes() > 0 && hides_urgent_byte()) {
        connection_->skip_byte();
      }
      urgent_byte_taken_ = false;
      if (async_owner != nullptr) async_owner->send(make_signal_info(SIGURG));
      return;
    case kAcknowledged:
      if (!awaits_room_ || !is_writable()) return;
      awaits_room_ = false;
      return waiters_.notify(kRoomAppeared);
  }
}

u32 TcpSocket::ready(Task& /*task*/) {
  if (is_listening()) return unaccepted_.empty() ? 0 : kReadable;
  u32 events = common_events() | (state() == TCP_CLOSE ? POLLHUP : 0);
  if (is_opening()) return events;

  size_t available = queued_bytes();
  if (const auto urgent = urgent_offset(); urgent && *urgent < available) {
    if (!urgent_byte_taken_) events |= POLLPRI;
    if (urgent == 0 && hides_urgent_byte()) --available;
  }
  if (available >= static_cast<size_t>(std::min(options_.receive_low_water, kLowWaterBytesMax))) {
    events |= kReadable;
  }
  if (is_shut(kSending) || is_writable()) return events | kWritable;
  awaits_room_ = true;
  return events;
}

Result<size_t> TcpSocket::unread_bytes() const {
  if (is_listening()) return Errno{EINVAL};
  const std::optional<size_t> urgent = urgent_offset();
  return urgent && hides_urgent_byte() ? std::min(*urgent, queued_bytes()) : queued_bytes();
}

Result<size_t> TcpSocket::unsent_bytes() const {
  if (is_listening()) return Errno{EINVAL};
  return connection_ ? connection_->unacknowledged_bytes() : 0;
}

// Leaves a pending error where it is, and returns EPIPE for it.
Result<size_t> TcpSocket::send_some(Task& task, Outgoing& message, Nanos deadline) {
  const auto is_broken = [&] {
    return has_error() || is_shut(kSending) || !connection_ || !connection_->may_send();
  };
  TRY(await(task, deadline, kWritable, [&] {
    if (is_opening()) return false;
    if (is_broken() || send_room() > 0 || message.data.remaining() == 0) return true;
    awaits_room_ = true;
    return false;
  }));
  if (is_broken()) return Errno{EPIPE};
  if (message.data.remaining() == 0) return 0;
  return connection_->write(message.data, send_room(), message.has(MSG_OOB));
}

Result<size_t> TcpSocket::send_message(Task& task, Outgoing& message) {
  const Nanos deadline = deadline_for(options_.send_timeout, message.has(MSG_DONTWAIT));
  // With no cookie from the server, fast open is an ordinary connect.
  if (message.has(MSG_FASTOPEN)) TRY(finish_connecting(task, message.destination, deadline));
  size_t done = 0;
  do {
    Result<size_t> sent = send_some(task, message, deadline);
    if (!sent.ok()) {
      if (done > 0) break;
      if (sent.is(EPIPE)) TRY(take_error());
      return sent;
    }
    done += sent.value();
  } while (message.data.remaining() > 0);
  return done;
}

Result<size_t> TcpSocket::receive_urgent(Incoming& message) {
  const std::optional<size_t> offset = urgent_offset();
  if (!offset || urgent_byte_taken_ || !hides_urgent_byte()) return Errno{EINVAL};
  if (state() == TCP_CLOSE && !connection_->has_ended()) return Errno{ENOTCONN};
  if (*offset >= queued_bytes()) {
    if (is_shut(kReceiving)) return 0;
    return Errno{EAGAIN};
  }
  urgent_byte_taken_ = !message.has(MSG_PEEK);
  message.result_flags |= MSG_OOB | (message.data.remaining() == 0 ? MSG_TRUNC : 0);
  return connection_->inbound().peek(message.data, *offset, 1);
}

// Copies what has arrived from `offset` on, up to the urgent mark, and moves on past it.
Result<size_t> TcpSocket::receive_queued(Incoming& message, size_t& offset) {
  size_t count = queued_bytes() - offset;
  size_t skipped = 0;
  if (const auto urgent = urgent_offset(); urgent > offset) {
    count = std::min(count, *urgent - offset);
  } else if (urgent == offset && hides_urgent_byte()) {
    skipped = 1;
    --count;
  }
  // With TCP, MSG_TRUNC throws the bytes away.
  const size_t copied =
      message.has(MSG_TRUNC)
          ? message.data.skip(count)
          : TRY(connection_->inbound().peek(message.data, offset + skipped, count));
  if (message.has(MSG_PEEK)) {
    offset += skipped + copied;
  } else {
    connection_->consume(skipped + copied);
  }
  return copied;
}

// Whether there are bytes beyond `offset`. False is the end of the stream.
Result<bool> TcpSocket::await_bytes(Task& task, size_t offset, bool has_copied, Nanos deadline) {
  TRY(await(task, deadline, kReadable, [&] {
    return queued_bytes() > offset || has_error() || is_shut(kReceiving) || state() == TCP_CLOSE;
  }));
  if (queued_bytes() > offset) return true;
  if (has_copied || (connection_ && connection_->has_ended())) return false;
  TRY(take_error());
  if (is_shut(kReceiving)) return false;
  return Errno{ENOTCONN};
}

Result<size_t> TcpSocket::receive_message(Task& task, Incoming& message) {
  if (message.has(MSG_ERRQUEUE)) return Errno{EAGAIN};
  if (is_listening()) return Errno{ENOTCONN};
  if (message.has(MSG_OOB)) return receive_urgent(message);
  const Nanos deadline = deadline_for(options_.receive_timeout, message.has(MSG_DONTWAIT));
  const size_t awaited = bytes_awaited(message);
  size_t done = 0;
  size_t offset = 0;
  do {
    if (done > 0 && urgent_offset() == offset) break;
    if (done >= awaited && queued_bytes() <= offset) break;
    Result<bool> more = await_bytes(task, offset, done > 0, deadline);
    if (!more.ok() && done == 0) return more.error();
    if (!more.value_or(false)) break;
    Result<size_t> copied = receive_queued(message, offset);
    if (!copied.ok()) return done > 0 ? done : copied;
    done += copied.value();
  } while (message.data.remaining() > 0);
  if (flag(SOL_TCP, TCP_INQ)) {
    // gRPC reads again only if this is not zero, so the end of the stream counts as a byte.
    const size_t left = std::max<size_t>(queued_bytes(), is_shut(kReceiving) ? 1 : 0);
    message.control.push_back({SOL_TCP, TCP_CM_INQ, to_bytes(static_cast<int>(left))});
  }
  return done;
}

}  // namespace norn::kernel
