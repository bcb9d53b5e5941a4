#pragma once

#include <sys/uio.h>

#include <span>
#include <vector>

#include "kernel/mm/guest_memory.h"

namespace norn::kernel {

// The caller's side of a read or write: guest memory, or the kernel's own (for splice and
// sendfile). It is consumed from the front.
class IoBuffer {
 public:
  // Linux moves no more than this in one call.
  static constexpr size_t kBytesMax = 0x7fff'f000;

  explicit IoBuffer(std::span<u8> local);
  static Result<IoBuffer> of(const GuestMemory& memory, GuestBytes start, size_t size);
  static Result<IoBuffer> of(const GuestMemory& memory, GuestPtr<iovec> vector, u64 count);

  size_t remaining() const { return remaining_; }
  // Its addresses are those of another process.
  void rebind(const GuestMemory& memory) { memory_ = &memory; }

  // Each copies as much as fits and returns the count. It is short only at the end of the buffer
  // or at a fault, and a fault before the first byte is EFAULT.
  Result<size_t> put(std::span<const u8> bytes);  // Into the buffer: for reads.
  Result<size_t> take(std::span<u8> bytes);       // Out of it: for writes.
  size_t skip(size_t size);

 private:
  IoBuffer(const GuestMemory* memory, Range first);
  template <class Copy>
  Result<size_t> transfer(size_t size, Copy copy);

  const GuestMemory* memory_;  // Null if the addresses are norn's own.
  Range current_;
  std::vector<Range> later_;  // Last first.
  size_t remaining_;
};

}  // namespace norn::kernel
