#include "kernel/mm/guest_memory.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "machine/machine.h"
#include "timeline/digest.h"

namespace norn::kernel {

size_t GuestMemory::read_some(u64 address, void* out, size_t size) const {
  return size == 0 ? 0 : machine_.read(space_, address, out, size);
}

size_t GuestMemory::write_some(u64 address, const void* in, size_t size) const {
  if (size == 0) return 0;
  const size_t written = machine_.write(space_, address, in, size);
  digest_.add(in, written);
  return written;
}

Result<std::string> GuestMemory::load_string(GuestString from, size_t size_max) const {
  std::string text;
  std::array<char, 256> piece;
  while (text.size() < size_max) {
    const size_t wanted = std::min(piece.size(), size_max - text.size());
    const size_t got = read_some(from.address + text.size(), piece.data(), wanted);
    const size_t length = strnlen(piece.data(), got);
    text.append(piece.data(), length);
    if (length < got) return text;
    if (got < wanted) return Errno{EFAULT};
  }
  return Errno{ENAMETOOLONG};
}

}  // namespace norn::kernel
