#include "machine/host_memory.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>

#include "base/check.h"

namespace norn::machine {
namespace {

// The number of KiB after `label` in a file of /proc, in bytes.
u64 read_proc_field(const char* path, const char* label) {
  std::array<char, 2048> text{};
  const int fd = open(path, O_RDONLY | O_CLOEXEC);
  if (fd < 0 || read(fd, text.data(), text.size() - 1) < 0) fail_with_errno(path);
  close(fd);
  const char* field = std::strstr(text.data(), label);
  return field == nullptr ? 0 : std::strtoull(field + std::strlen(label), nullptr, 10) * kKiB;
}

}  // namespace

std::span<u8> map_shared(u64 size, int protection, int fd) {
  const int flags = MAP_SHARED | MAP_NORESERVE | (fd < 0 ? MAP_ANONYMOUS : 0);
  void* memory = mmap(nullptr, size, protection, flags, fd, 0);
  if (memory == MAP_FAILED) fail_with_errno("cannot reserve shared memory");
  return {static_cast<u8*>(memory), size};
}

u64 resident_anonymous_bytes(pid_t pid) {
  const std::string path = fmt::format("/proc/{}/status", pid);
  return read_proc_field(path.c_str(), "RssAnon:") + read_proc_field(path.c_str(), "VmSwap:");
}

void require_host_memory() {
  if (read_proc_field("/proc/meminfo", "MemAvailable:") < 3 * kMemoryCheckBytes) {
    fail("the guests need more memory than this host has free; lower --memory or --workers");
  }
}

}  // namespace norn::machine
