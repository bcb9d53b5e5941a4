#include "base/host_io.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>

#include "base/error.h"

namespace norn {
namespace {

// The default capacity of a pipe.
constexpr size_t kReadBytes = 64 * kKiB;

// Whether to repeat a call that failed. An inherited descriptor may be in non-blocking mode.
bool wait_to_retry(int fd, short events) {
  if (errno != EAGAIN) return errno == EINTR;
  pollfd request{fd, events, 0};
  poll(&request, 1, -1);
  return true;
}

[[noreturn]] void throw_cannot_write(const std::string& path) {
  throw UserError(with_errno("cannot write " + path));
}

bool is_replaceable(const std::string& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) != 0 || S_ISREG(status.st_mode);
}

}  // namespace

HostFd::~HostFd() {
  const int error = errno;
  if (fd_ >= 0) close(fd_);
  errno = error;
}

std::string with_errno(std::string_view what) {
  return fmt::format("{}: {}", what, strerrordesc_np(errno));
}

int must(int result, std::string_view what) {
  if (result < 0) throw InternalError(with_errno(what));
  return result;
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(fd, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (!wait_to_retry(fd, POLLOUT)) {
      return false;
    }
  }
  return true;
}

std::string read_some(int fd) {
  char buffer[kReadBytes];
  while (true) {
    errno = 0;
    const ssize_t count = read(fd, buffer, sizeof buffer);
    if (count >= 0) return {buffer, static_cast<size_t>(count)};
    if (!wait_to_retry(fd, POLLIN)) return {};
  }
}

std::string read_file(const std::string& path, u64 bytes_max) {
  const HostFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  if (!file) throw UserError(with_errno("cannot read " + path));
  std::string bytes;
  for (std::string more; !(more = read_some(file.get())).empty();) {
    bytes += more;
    if (bytes.size() > bytes_max) {
      throw UserError(fmt::format("{} is over the limit of {} MiB", path, bytes_max / kMiB));
    }
  }
  if (errno != 0) throw UserError(with_errno("cannot read " + path));
  return bytes;
}

void write_file(const std::string& path, std::string_view bytes, Readers readers) {
  const mode_t mode = readers == Readers::kOwner ? 0600 : 0666;
  constexpr int kFlags = O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY;
  if (!is_replaceable(path)) {
    const HostFd file(open(path.c_str(), kFlags | O_TRUNC, mode));
    if (!file || !write_all(file.get(), bytes)) throw_cannot_write(path);
    return;
  }
  const std::string draft = fmt::format("{}.{}.tmp", path, getpid());
  unlink(draft.c_str());
  const HostFd file(open(draft.c_str(), kFlags | O_EXCL, mode));
  if (file && write_all(file.get(), bytes) && rename(draft.c_str(), path.c_str()) == 0) return;
  const int error = errno;
  unlink(draft.c_str());
  errno = error;
  throw_cannot_write(path);
}

void require_writable(const std::string& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) {
    errno = EISDIR;
    throw_cannot_write(path);
  }
  if (!is_replaceable(path)) return;
  const std::filesystem::path folder = std::filesystem::path(path).parent_path() / ".";
  if (access(folder.c_str(), W_OK | X_OK) != 0) throw_cannot_write(path);
}

std::string canonical_path(const std::string& path) {
  std::error_code error;
  const std::filesystem::path absolute = std::filesystem::absolute(path, error);
  if (error) throw UserError(fmt::format("cannot find {}: {}", path, error.message()));
  std::string result = std::filesystem::weakly_canonical(absolute, error);
  if (error) result = absolute.lexically_normal();
  if (result.size() > 1 && result.ends_with('/')) result.pop_back();
  return result;
}

bool is_within(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) &&
         (path.size() == folder.size() || folder == "/" || path[folder.size()] == '/');
}

}  // namespace norn
