#include "runner/channel.h"

#include <unistd.h>

#include <cerrno>

#include "base/host_io.h"

namespace norn::runner {
namespace {

bool read_exactly(int fd, void* out, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(fd, static_cast<char*>(out) + done, size - done));
    if (count <= 0) return false;
    done += count;
  }
  return true;
}

}  // namespace

void Channel::send_bytes(const std::string& bytes) const { write_all(fd_, codec::encode(bytes)); }

std::optional<std::string> Channel::receive_bytes() const {
  u64 size = 0;
  if (!read_exactly(fd_, &size, sizeof size)) return std::nullopt;
  std::string bytes(size, '\0');
  if (!read_exactly(fd_, bytes.data(), size)) return std::nullopt;
  return bytes;
}

}  // namespace norn::runner
