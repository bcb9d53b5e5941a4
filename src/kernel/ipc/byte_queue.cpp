#include "kernel/ipc/byte_queue.h"

#include <algorithm>

namespace norn::kernel {
namespace {

template <class Copy>
Result<size_t> copy_pieces(const std::array<std::span<u8>, 2>& pieces, Copy copy) {
  const size_t first = TRY(copy(pieces[0]));
  if (first < pieces[0].size() || pieces[1].empty()) return first;
  return first + copy(pieces[1]).value_or(0);
}

}  // namespace

std::array<std::span<u8>, 2> ByteQueue::pieces(size_t offset, size_t count) const {
  size_t start = head_ + offset;
  if (start >= capacity()) start -= capacity();
  const size_t first = std::min(count, capacity() - start);
  return {{{ring_.get() + start, first}, {ring_.get(), count - first}}};
}

Status ByteQueue::reserve(size_t needed) {
  if (needed <= capacity()) return {};
  const auto [front, back] = pieces(0, size_);
  TRY(charge_.resize(std::max(needed, 2 * size_), exhausted_));
  auto larger = std::make_unique_for_overwrite<u8[]>(capacity());
  std::ranges::copy(back, std::ranges::copy(front, larger.get()).out);
  ring_ = std::move(larger);
  head_ = 0;
  return {};
}

Result<size_t> ByteQueue::append(IoBuffer& in, size_t count) {
  count = std::min(count, in.remaining());
  TRY(reserve(size_ + count));
  const size_t taken =
      TRY(copy_pieces(pieces(size_, count), [&](std::span<u8> piece) { return in.take(piece); }));
  size_ += taken;
  return taken;
}

Result<size_t> ByteQueue::peek(IoBuffer& out, size_t offset, size_t count) const {
  return copy_pieces(pieces(offset, std::min(count, size_ - offset)),
                     [&](std::span<u8> piece) { return out.put(piece); });
}

Status ByteQueue::append_all(IoBuffer& in, size_t count) {
  const size_t taken = TRY(append(in, count));
  if (taken == count) return {};
  size_ -= taken;
  return Errno{EFAULT};
}

Status ByteQueue::peek_all(IoBuffer& out, size_t offset, size_t count) const {
  if (TRY(peek(out, offset, count)) < count) return Errno{EFAULT};
  return {};
}

void ByteQueue::discard(size_t count) {
  NORN_CHECK(count <= size_);
  size_ -= count;
  head_ += count;
  if (head_ >= capacity()) head_ -= capacity();
  if (size_ > 0) return;
  ring_.reset();
  charge_.release();
  head_ = 0;
}

}  // namespace norn::kernel
