// The part of UnixSocket that moves packets.

#include "kernel/kernel.h"
#include "kernel/net/bytes.h"
#include "kernel/net/unix_socket.h"

namespace norn::kernel {
namespace {

// Linux cuts a stream into packets of no more than this, and no more than half the send buffer.
constexpr size_t kStreamPacketBytesMax = 36'544;
// A datagram must leave this much of the send buffer over.
constexpr size_t kDatagramMarginBytes = 32;
// A Packet in its list, with a long sender's name.
constexpr u64 kPacketOverheadBytes = 320;

bool same_writer(const ucred& a, const ucred& b) {
  return a.pid == b.pid && a.uid == b.uid && a.gid == b.gid;
}

}  // namespace

Result<size_t> UnixSocket::unread_bytes() const {
  if (is_listening()) return Errno{EINVAL};
  return is_datagram() && !inbox_.empty() ? inbox_.front().payload.size() : inbox_bytes_;
}

bool UnixSocket::is_writable() const {
  return 4 * outstanding_cost_ <= static_cast<size_t>(options_.send_buffer);
}

Status UnixSocket::await_send_buffer(Task& task, Nanos deadline) {
  TRY(await(task, deadline, kWritable, [&] {
    return outstanding_cost_ < static_cast<size_t>(options_.send_buffer) || has_error() ||
           is_shut(kSending);
  }));
  TRY(take_error());
  return is_shut(kSending) ? Errno{EPIPE} : Status{};
}

// The files go with the first packet of a send.
Status UnixSocket::enqueue(UnixSocket& receiver, IoBuffer& data, size_t size, Extras& extras) {
  Kernel& kernel = net_->kernel;
  Charge overhead = TRY(
      Charge::take(kernel, kPacketOverheadBytes + extras.files.size() * sizeof(FilePtr), ENOBUFS));
  ByteQueue payload(kernel, ENOBUFS);
  TRY(payload.append_all(data, size));
  const size_t cost = packet_cost(size);
  outstanding_cost_ += cost;
  net_->network->files_in_flight += extras.files.size();
  receiver.inbox_bytes_ += size;
  receiver.inbox_.push_back({std::move(payload),
                             std::move(overhead),
                             cost,
                             self(),
                             name_,
                             {extras.credentials, std::exchange(extras.files, {})},
                             kernel.clock.realtime()});
  receiver.waiters_.notify(kDataArrived);
  return {};
}

Result<size_t> UnixSocket::send_stream(Task& task, Outgoing& message, Extras extras,
                                       Nanos deadline) {
  if (!message.destination.empty()) return Errno{is_connected_ ? EISCONN : EOPNOTSUPP};
  if (!is_connected_) return Errno{ENOTCONN};
  if (is_shut(kSending)) return Errno{EPIPE};
  const auto send_some = [&](size_t size) -> Status {
    TRY(await_send_buffer(task, deadline));
    const Ptr peer = peer_.lock();
    if (peer->is_shut(kReceiving)) return Errno{EPIPE};
    return enqueue(*peer, message.data, size, extras);
  };
  size_t done = 0;
  while (message.data.remaining() > 0) {
    const size_t size = std::min({message.data.remaining(), kStreamPacketBytesMax,
                                  options_.send_buffer / 2 - 2 * kDatagramMarginBytes});
    const Status sent = send_some(size);
    if (!sent.ok() && done == 0) return sent.error();
    if (!sent.ok()) break;
    done += size;
  }
  return done;
}

Result<UnixSocket::Ptr> UnixSocket::find_recipient(Task& task, const Outgoing& message) {
  if (is_datagram() && !message.destination.empty()) return look_up(task, message.destination);
  if (!is_connected_) return Errno{ENOTCONN};
  if (Ptr peer = peer_.lock()) return peer;
  is_connected_ = false;
  drop_packets();
  return Errno{ECONNREFUSED};
}

Result<size_t> UnixSocket::send_packet(Task& task, Outgoing& message, Extras extras,
                                       Nanos deadline) {
  const size_t size = message.data.remaining();
  if (!is_connected_ && !is_datagram()) return Errno{ENOTCONN};
  if (size > options_.send_buffer - kDatagramMarginBytes) return Errno{EMSGSIZE};
  bind_if_passing_credentials();
  for (;;) {
    TRY(await_send_buffer(task, deadline));
    Ptr recipient = TRY(find_recipient(task, message));
    if (!recipient->accepts_datagrams_from(*this)) return Errno{EPERM};
    if (recipient->is_shut(kReceiving)) return Errno{EPIPE};
    if (!recipient->is_full_for(*this)) {
      TRY(enqueue(*recipient, message.data, size, extras));
      return size;
    }
    if (recipient == peer_.lock()) recipient->room_waiters_.add(room_relay_);
    TRY(await_room_in(task, std::move(recipient), deadline));
  }
}

// MSG_OOB is refused as by a Linux built without it.
Result<size_t> UnixSocket::send_message(Task& task, Outgoing& message) {
  Extras extras = TRY(parse_extras(task, message.control));
  if (message.has(MSG_OOB)) return Errno{EOPNOTSUPP};
  const Nanos deadline = deadline_for(options_.send_timeout, message.has(MSG_DONTWAIT));
  return kind_.type == SOCK_STREAM ? send_stream(task, message, std::move(extras), deadline)
                                   : send_packet(task, message, std::move(extras), deadline);
}

void UnixSocket::describe_sender(const Packet& packet, Incoming& message) const {
  if (!packet.sender_name.empty()) message.source = to_address(packet.sender_name);
  if (kind_.type != SOCK_STREAM) add_timestamp(message.control, packet.sent_at);
  if (flag(SOL_SOCKET, SO_PASSCRED)) {
    message.control.push_back({SOL_SOCKET, SCM_CREDENTIALS, to_bytes(packet.extras.credentials)});
  }
}

void UnixSocket::take_files(Packet& packet, Incoming& message) {
  if (packet.extras.files.empty()) return;
  message.files = packet.extras.files;
  if (!message.has(MSG_PEEK)) {
    net_->network->release_in_flight(std::exchange(packet.extras.files, {}));
  }
}

void UnixSocket::drop_first_packet() {
  Packet packet = std::move(inbox_.front());
  inbox_.pop_front();
  if (const Ptr sender = packet.sender.lock()) {
    sender->outstanding_cost_ -= packet.cost;
    if (sender->is_writable()) sender->waiters_.notify(kRoomAppeared);
  }
  room_waiters_.notify();
  if (!packet.extras.files.empty()) {
    net_->network->release_in_flight(std::move(packet.extras.files));
  }
}

void UnixSocket::drop_packets() {
  inbox_bytes_ = 0;
  while (!inbox_.empty()) drop_first_packet();
}

// Reads on from what is queued, and returns whether the call may go on to later packets. It may
// not pass files, nor mix writers if it reports who wrote.
Result<bool> UnixSocket::read_packets(Incoming& message, size_t& done,
                                      std::optional<ucred>& writer) {
  const bool peeks = message.has(MSG_PEEK);
  for (auto next = inbox_.begin(); next != inbox_.end();) {
    Packet& packet = *next++;
    if (!writer) {
      describe_sender(packet, message);
      writer = packet.extras.credentials;
    }
    if (!message.control.empty() && !same_writer(*writer, packet.extras.credentials)) return false;
    const size_t count = std::min(packet.payload.size(), message.data.remaining());
    TRY(packet.payload.peek_all(message.data, 0, count));
    done += count;
    take_files(packet, message);
    if (!peeks) {
      packet.payload.discard(count);
      inbox_bytes_ -= count;
      if (packet.payload.empty()) drop_first_packet();
    }
    if (!message.files.empty() || message.data.remaining() == 0) return false;
  }
  return !peeks;
}

Result<size_t> UnixSocket::receive_stream(Task& task, Incoming& message, Nanos deadline) {
  if (!is_connected_) return Errno{EINVAL};
  const size_t awaited = bytes_awaited(message);
  size_t done = 0;
  std::optional<ucred> writer;
  const auto read_some = [&]() -> Result<bool> {
    TRY(await(task, deadline, kReadable,
              [&] { return !inbox_.empty() || has_error() || is_shut(kReceiving); }));
    if (!inbox_.empty()) return read_packets(message, done, writer);
    TRY(take_error());
    return false;
  };
  while (done < awaited) {
    const Result<bool> goes_on = read_some();
    if (!goes_on.ok() && done == 0) return goes_on.error();
    if (!goes_on.value_or(false)) break;
  }
  return done;
}

Result<size_t> UnixSocket::receive_packet(Task& task, Incoming& message, Nanos deadline) {
  if (!is_datagram() && !is_connected_) return Errno{ENOTCONN};
  const bool sees_end = !is_datagram() || !message.has(MSG_DONTWAIT);
  TRY(await(task, deadline, kReadable,
            [&] { return !inbox_.empty() || has_error() || (is_shut(kReceiving) && sees_end); }));
  TRY(take_error());
  if (inbox_.empty()) return 0;
  Packet& packet = inbox_.front();
  describe_sender(packet, message);
  take_files(packet, message);
  const Result<size_t> copied = copy_datagram(packet.payload, message);
  if (!message.has(MSG_PEEK)) {
    inbox_bytes_ -= packet.payload.size();
    drop_first_packet();
  }
  return copied;
}

Result<size_t> UnixSocket::receive_message(Task& task, Incoming& message) {
  if (message.has(MSG_OOB)) return Errno{EOPNOTSUPP};
  const Nanos deadline = deadline_for(options_.receive_timeout, message.has(MSG_DONTWAIT));
  return kind_.type == SOCK_STREAM ? receive_stream(task, message, deadline)
                                   : receive_packet(task, message, deadline);
}

}  // namespace norn::kernel
