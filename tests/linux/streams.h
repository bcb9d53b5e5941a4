#pragma once

#include <fcntl.h>
#include <gtest/gtest.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <string>
#include <utility>

// Helpers for tests of pipes, sockets and other things to wait for.
namespace streams {

class Fd {
 public:
  explicit Fd(int fd = -1) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd() { close(); }

  operator int() const { return fd_; }
  void close() {
    if (fd_ >= 0) ::close(std::exchange(fd_, -1));
  }

 private:
  int fd_;
};

// What is written to `writer` can be read from `reader`. Between sockets, the reverse holds too.
struct Pair {
  Fd reader;
  Fd writer;
};

inline Pair make_pipe(int flags = 0) {
  int ends[2] = {-1, -1};
  EXPECT_EQ(pipe2(ends, flags), 0);
  return {Fd(ends[0]), Fd(ends[1])};
}

inline Pair make_socket_pair(int type = SOCK_STREAM) {
  int ends[2] = {-1, -1};
  EXPECT_EQ(socketpair(AF_UNIX, type, 0, ends), 0);
  return {Fd(ends[0]), Fd(ends[1])};
}

// A call's result as the kernel gives it: an error is negative.
inline long outcome(long result) { return result < 0 ? -errno : result; }

inline long put(int fd, const std::string& text) {
  return outcome(write(fd, text.data(), text.size()));
}

inline std::string text_or_error(long result, const std::string& buffer) {
  return result < 0 ? "error " + std::to_string(errno) : buffer.substr(0, result);
}
inline std::string error_text(int error) { return "error " + std::to_string(error); }

inline std::string get(int fd, size_t size = 100) {
  std::string buffer(size, '\0');
  return text_or_error(read(fd, buffer.data(), size), buffer);
}

inline std::string receive(int fd, int flags = 0, size_t size = 100) {
  std::string buffer(size, '\0');
  return text_or_error(recv(fd, buffer.data(), size, flags), buffer);
}

inline long send_text(int fd, const std::string& text, int flags = MSG_NOSIGNAL) {
  return outcome(send(fd, text.data(), text.size(), flags));
}

// Writes to a non-blocking descriptor until it is full, and returns how many bytes that took.
inline size_t fill(int fd, size_t piece = 4096) {
  size_t total = 0;
  for (long count = 0; count >= 0; count = put(fd, std::string(piece, 'f'))) total += count;
  EXPECT_EQ(errno, EAGAIN);
  return total;
}

inline int events_of(int fd) {
  pollfd entry{fd, POLLIN | POLLOUT | POLLPRI | POLLRDHUP};
  EXPECT_GE(poll(&entry, 1, 0), 0);
  return entry.revents;
}

// Only a broken kernel takes this long.
constexpr int kPatienceMs = 20'000;

// Waits for one of `events`, and returns all that then hold.
inline int await(int fd, short events) {
  pollfd entry{fd, events};
  EXPECT_EQ(poll(&entry, 1, kPatienceMs), 1);
  return events_of(fd);
}

inline long ioctl_number(int fd, unsigned long request) {
  int number = 0;
  return ioctl(fd, request, &number) < 0 ? -errno : number;
}

// Bytes in which any loss, repeat or swap shows.
inline std::string pattern(size_t size) {
  std::string text;
  for (size_t i = 0; text.size() < size; ++i) text += std::to_string(i) + ',';
  return text.substr(0, size);
}

inline std::string read_to_end(int fd, size_t piece = 50'000) {
  std::string all;
  std::string buffer(piece, '\0');
  for (long count = 0; (count = read(fd, buffer.data(), piece)) > 0;) all.append(buffer, 0, count);
  return all;
}

// Runs `body` in a child, which exits with what it returns.
template <class Body>
pid_t spawn(Body body) {
  const pid_t child = fork();
  if (child == 0) _exit(body());
  return child;
}

// The exit status, or minus the signal.
inline int reap(pid_t child) {
  int status = 0;
  EXPECT_EQ(waitpid(child, &status, 0), child);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

// Keeps a signal blocked, and tells whether it came.
class BlockedSignal {
 public:
  explicit BlockedSignal(int signal) {
    sigemptyset(&set);
    sigaddset(&set, signal);
    sigprocmask(SIG_BLOCK, &set, nullptr);
  }
  ~BlockedSignal() {
    take();
    sigprocmask(SIG_UNBLOCK, &set, nullptr);
  }

  bool take() {
    const timespec now{};
    return sigtimedwait(&set, &info, &now) > 0;
  }

  sigset_t set{};
  siginfo_t info{};
};

// A folder that is empty at first and is removed with its one entry.
class TemporaryName {
 public:
  TemporaryName() {
    EXPECT_NE(mkdtemp(folder_.data()), nullptr);
    path = folder_ + "/name";
  }
  ~TemporaryName() {
    unlink(path.c_str());
    rmdir(folder_.c_str());
  }

  std::string path;

 private:
  std::string folder_ = "/tmp/norn-test-XXXXXX";
};

}  // namespace streams
