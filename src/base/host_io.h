#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "base/types.h"

namespace norn {

// Owns a host descriptor.
class HostFd {
 public:
  HostFd() = default;
  explicit HostFd(int fd) : fd_(fd) {}
  HostFd(HostFd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  HostFd& operator=(HostFd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~HostFd();

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

// "WHAT: the description of errno".
std::string with_errno(std::string_view what);

// Returns the result of a host call that only norn can be blamed for, or throws InternalError.
int must(int result, std::string_view what);

// False, with errno set, unless every byte was written.
bool write_all(int fd, std::string_view bytes);

// Waits for the next bytes. There are none at the end of the file or after an error.
std::string read_some(int fd);

// The following throw UserError, naming the path.

std::string read_file(const std::string& path, u64 bytes_max);

enum class Readers : u8 { kOwner, kAnyone };

// Readers see the old file or the new one, never a part. A device, pipe or link is written through.
void write_file(const std::string& path, std::string_view bytes, Readers readers);

// Lets a long run fail at its start if `write_file` would fail at its end.
void require_writable(const std::string& path);

// Absolute and free of links. The path need not exist.
std::string canonical_path(const std::string& path);

// Whether `path` is `folder` or lies below it. Both are canonical.
bool is_within(std::string_view path, std::string_view folder);

}  // namespace norn
