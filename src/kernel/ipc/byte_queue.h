#pragma once

#include <array>
#include <memory>
#include <span>

#include "kernel/fs/io_buffer.h"
#include "kernel/ipc/charge.h"

namespace norn::kernel {

// Bytes on their way from a writer to a reader: a ring that holds no memory while it is empty.
class ByteQueue {
 public:
  // `exhausted` is the error for when the kernel may buffer no more.
  ByteQueue(Kernel& kernel, int exhausted) : charge_(kernel), exhausted_(exhausted) {}

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  u8 at(size_t offset) const { return pieces(offset, 1)[0][0]; }

  // Takes up to `count` bytes. As with IoBuffer, only a fault makes these two stop short.
  Result<size_t> append(IoBuffer& in, size_t count);
  // Copies up to `count` bytes, from `offset` on, and keeps them.
  Result<size_t> peek(IoBuffer& out, size_t offset, size_t count) const;
  // For messages: all `count` bytes, or an error.
  Status append_all(IoBuffer& in, size_t count);
  Status peek_all(IoBuffer& out, size_t offset, size_t count) const;
  void discard(size_t count);

 private:
  size_t capacity() const { return charge_.bytes(); }
  std::array<std::span<u8>, 2> pieces(size_t offset, size_t count) const;
  Status reserve(size_t needed);

  Charge charge_;
  std::unique_ptr<u8[]> ring_;
  size_t head_ = 0;
  size_t size_ = 0;
  int exhausted_;
};

}  // namespace norn::kernel
