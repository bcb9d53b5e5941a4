#include "runner/host_console.h"

#include <poll.h>
#include <unistd.h>

#include <cerrno>

#include "base/check.h"
#include "base/heap_scope.h"

namespace norn::runner {
namespace {

// A read may gather more than it then delivers, but never this much more.
constexpr u64 kRereadBytes = kMiB;

// Returns false if the reader has gone.
bool write_all(int fd, const void* data, size_t size) {
  for (size_t done = 0; fd >= 0 && done < size;) {
    const ssize_t count = ::write(fd, static_cast<const u8*>(data) + done, size - done);
    if (count >= 0) {
      done += count;
    } else if (errno == EAGAIN) {
      pollfd writable{fd, POLLOUT};
      poll(&writable, 1, -1);
    } else if (errno == EPIPE) {
      return false;
    } else if (errno != EINTR) {
      fail_with_errno("cannot write the command's output");
    }
  }
  return true;
}

}  // namespace

void HostConsole::fetch_input() {
  machine_.go_home();
  const HeapScope asking(Heap::kPrivate);
  const std::string piece = host_.read_input();
  const HeapScope keeping(Heap::kCache);
  input_ended_ = piece.empty();
  if (options_.single_run && input_bytes_ > kRereadBytes) {
    input_.erase(input_.begin(), input_.lower_bound(input_bytes_ - kRereadBytes));
  }
  input_bytes_ += piece.size();
  if (!input_ended_) input_.emplace(input_bytes_, piece);
}

std::span<const u8> HostConsole::input(u64 offset) {
  while (offset >= input_bytes_ && !input_ended_) fetch_input();
  const auto piece = input_.upper_bound(offset);
  if (piece == input_.end()) return {};
  const auto& [end, bytes] = *piece;
  return std::span(reinterpret_cast<const u8*>(bytes.data()), bytes.size()).last(end - offset);
}

bool HostConsole::write(Stream stream, std::span<const u8> bytes) {
  const int fd = stream == Stream::kOutput ? options_.output_fd : options_.error_fd;
  return write_all(fd, bytes.data(), bytes.size());
}

void HostConsole::trace(std::string_view line) const {
  const std::string whole = std::string(line) + '\n';
  write_all(options_.strace_fd, whole.data(), whole.size());
}

}  // namespace norn::runner
