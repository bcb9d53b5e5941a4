#include "kernel/net/message.h"

#include <bit>

namespace norn::kernel {
namespace {

// A queued datagram, with its address and control messages.
constexpr u64 kDatagramOverheadBytes = 384;

}  // namespace

size_t packet_cost(size_t size) {
  // A small packet is a descriptor, and an allocation that also holds a trailer. Larger ones
  // are made of pages.
  constexpr size_t kDescriptorBytes = 256;
  constexpr size_t kTrailerBytes = 320;
  const size_t allocation = size + kTrailerBytes;
  return kDescriptorBytes + std::min(std::bit_ceil(allocation), page_up(allocation));
}

Result<size_t> copy_datagram(const ByteQueue& payload, Incoming& message) {
  const size_t count = std::min(payload.size(), message.data.remaining());
  TRY(payload.peek_all(message.data, 0, count));
  if (count < payload.size()) message.result_flags |= MSG_TRUNC;
  return message.has(MSG_TRUNC) ? payload.size() : count;
}

Status DatagramInbox::push(std::span<u8> payload, SocketAddress source,
                           std::vector<ControlMessage> control) {
  Datagram datagram{{kernel_, ENOBUFS}, std::move(source), std::move(control)};
  IoBuffer in(payload);
  TRY(datagram.payload.append_all(in, payload.size()));
  TRY(overhead_.resize((datagrams_.size() + 1) * kDatagramOverheadBytes, ENOBUFS));
  datagrams_.push_back(std::move(datagram));
  cost_ += packet_cost(payload.size());
  return {};
}

Result<size_t> DatagramInbox::pop(Incoming& message) {
  const Datagram& first = datagrams_.front();
  message.source = first.source;
  message.control = first.control;
  const Result<size_t> copied = copy_datagram(first.payload, message);
  if (!message.has(MSG_PEEK)) {
    cost_ -= packet_cost(first.payload.size());
    datagrams_.pop_front();
    overhead_.resize(datagrams_.size() * kDatagramOverheadBytes, ENOBUFS).ignore();
  }
  return copied;
}

}  // namespace norn::kernel
