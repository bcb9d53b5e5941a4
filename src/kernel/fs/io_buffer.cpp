#include "kernel/fs/io_buffer.h"

#include <algorithm>
#include <climits>
#include <cstring>

#include "machine/machine.h"

namespace norn::kernel {
namespace {

Result<Range> user_range(u64 start, u64 size) {
  const u64 top = machine::kUserAddresses.end;
  if (size > top || start > top - size) return Errno{EFAULT};
  return Range{start, start + size};
}

}  // namespace

IoBuffer::IoBuffer(const GuestMemory* memory, Range first)
    : memory_(memory), current_(first), remaining_(first.size()) {}

IoBuffer::IoBuffer(std::span<u8> local)
    : IoBuffer(nullptr, {reinterpret_cast<u64>(local.data()),
                         reinterpret_cast<u64>(local.data()) + local.size()}) {}

Result<IoBuffer> IoBuffer::of(const GuestMemory& memory, GuestBytes start, size_t size) {
  TRY(user_range(start.address, size));
  return IoBuffer(&memory, {start.address, start.address + std::min(size, kBytesMax)});
}

Result<IoBuffer> IoBuffer::of(const GuestMemory& memory, GuestPtr<iovec> vector, u64 count) {
  if (count > IOV_MAX) return Errno{EINVAL};
  std::vector<iovec> parts(count);
  TRY(memory.read(vector.address, parts.data(), count * sizeof(iovec)));
  if (std::ranges::any_of(parts, [](const iovec& part) { return part.iov_len > SSIZE_MAX; })) {
    return Errno{EINVAL};
  }
  IoBuffer buffer(&memory, {});
  for (const iovec& part : parts) {
    Range range = TRY(user_range(reinterpret_cast<u64>(part.iov_base), part.iov_len));
    range.end = range.start + std::min(range.size(), kBytesMax - buffer.remaining_);
    if (!range.empty()) buffer.later_.push_back(range);
    buffer.remaining_ += range.size();
  }
  std::ranges::reverse(buffer.later_);
  return buffer;
}

template <class Copy>
Result<size_t> IoBuffer::transfer(size_t size, Copy copy) {
  size_t done = 0;
  while (done < size && remaining_ > 0) {
    if (current_.empty()) {
      current_ = later_.back();
      later_.pop_back();
    }
    const size_t wanted = std::min(size - done, current_.size());
    const size_t copied = copy(current_.start, done, wanted);
    current_.start += copied;
    remaining_ -= copied;
    done += copied;
    if (copied < wanted) return done > 0 ? Result<size_t>(done) : Errno{EFAULT};
  }
  return done;
}

Result<size_t> IoBuffer::put(std::span<const u8> bytes) {
  return transfer(bytes.size(), [&](u64 address, size_t offset, size_t size) {
    if (memory_ != nullptr) return memory_->write_some(address, &bytes[offset], size);
    std::memcpy(reinterpret_cast<void*>(address), &bytes[offset], size);
    return size;
  });
}

size_t IoBuffer::skip(size_t size) {
  return transfer(size, [](u64 /*address*/, size_t /*offset*/, size_t part) { return part; })
      .value();
}

Result<size_t> IoBuffer::take(std::span<u8> bytes) {
  return transfer(bytes.size(), [&](u64 address, size_t offset, size_t size) {
    if (memory_ != nullptr) return memory_->read_some(address, &bytes[offset], size);
    std::memcpy(&bytes[offset], reinterpret_cast<const void*>(address), size);
    return size;
  });
}

}  // namespace norn::kernel
