#include "setup/content_store.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>
#define XXH_STATIC_LINKING_ONLY
#include <xxh_x86dispatch.h>

#include <algorithm>
#include <filesystem>

namespace norn::setup {
namespace {

// Small enough to stay in the processor's cache between the read and the hash.
constexpr size_t kChunkBytes = 128 * kKiB;

// Files of these systems show the host's state, and reading one may block or have effects. They
// can be mounted anywhere, as in a chroot.
constexpr long kKernelFileSystems[] = {PROC_SUPER_MAGIC,   SYSFS_MAGIC,         DEBUGFS_MAGIC,
                                       CGROUP_SUPER_MAGIC, CGROUP2_SUPER_MAGIC, TRACEFS_MAGIC};

bool copy_bytes(int from, int to, off_t size) {
  if (ioctl(to, FICLONE, from) == 0) return true;
  for (off_t offset = 0; offset < size;) {
    const ssize_t count = sendfile(to, from, &offset, size - offset);
    if (count <= 0) return count == 0;
  }
  return true;
}

}  // namespace

HostFd open_regular_file(const std::string& path) {
  HostFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY));
  struct stat status {};
  struct statfs system {};
  if (!file || fstat(file.get(), &status) != 0 || fstatfs(file.get(), &system) != 0) return {};
  if (!S_ISREG(status.st_mode) || std::ranges::count(kKernelFileSystems, system.f_type) != 0) {
    errno = EACCES;
    return {};
  }
  return file;
}

timeline::HashedContent hash_content(int fd) {
  XXH3_state_t state;
  XXH3_INITSTATE(&state);
  XXH3_128bits_reset(&state);
  char chunk[kChunkBytes];
  u64 size = 0;
  while (const ssize_t count = pread(fd, chunk, sizeof chunk, static_cast<off_t>(size))) {
    if (count < 0) return {.content = {.error = errno}};
    XXH3_128bits_update(&state, chunk, count);
    size += count;
  }
  const XXH128_hash_t hash = XXH3_128bits_digest(&state);
  const ContentId id = hash.low64 == kNoContent ? ~kNoContent : hash.low64;
  return {{.id = id, .size = size}, {hash.high64, hash.low64}};
}

bool has_content(const std::string& path, const timeline::HashedContent& expected) {
  const HostFd file = open_regular_file(path);
  return file && hash_content(file.get()) == expected;
}

ContentStore::ContentStore(std::string folder, u64 budget_bytes)
    : folder_(std::move(folder)), room_bytes_(budget_bytes) {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder_, ignored)) {
    room_bytes_ -= std::min<u64>(room_bytes_, entry.file_size(ignored));
  }
}

std::optional<timeline::HashedContent> ContentStore::add(int fd) {
  struct stat status {};
  if (fstat(fd, &status) != 0 || static_cast<u64>(status.st_size) > room_bytes_) {
    return std::nullopt;
  }
  // The copy is what gets hashed, so the original may change at any time.
  const std::string draft = folder_ + "/draft";
  const HostFd copy(open(draft.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  std::optional<timeline::HashedContent> added;
  if (copy && copy_bytes(fd, copy.get(), status.st_size)) {
    const timeline::HashedContent hashed = hash_content(copy.get());
    if (hashed.content.error == 0 && rename(draft.c_str(), path_of(hashed.hash).c_str()) == 0) {
      room_bytes_ -= std::min(room_bytes_, page_up(hashed.content.size));
      added = hashed;
    }
  }
  unlink(draft.c_str());
  return added;
}

}  // namespace norn::setup
