#pragma once

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <memory>
#include <optional>
#include <string>
#include <typeinfo>

#include "kernel/fs/io_buffer.h"
#include "kernel/fs/path.h"
#include "kernel/mm/mapping.h"
#include "kernel/sched/wait_queue.h"

namespace norn::kernel {

class AsyncOwner;
class Task;

struct IoOptions {
  std::optional<u64> offset;  // For pread and pwrite; only given to a `seekable` file.
  bool nonblocking = false;   // From O_NONBLOCK, or from the call's own flags.
  bool append = false;        // From RWF_APPEND.
};

// An open file description. Its destructor is its last close, and must not sleep.
// The defaults are those of a file that supports nothing.
class File : public std::enable_shared_from_this<File>, Pinned {
 public:
  explicit File(int flags) : flags(flags) {}
  virtual ~File();

  // The access mode has been checked.
  virtual Result<size_t> read(Task& task, IoBuffer& out, const IoOptions& options);
  virtual Result<size_t> write(Task& task, IoBuffer& in, const IoOptions& options);
  virtual bool seekable() const { return false; }
  virtual Result<i64> seek(Task& task, i64 offset, int whence);
  // FIONBIO, FIOASYNC, FIOCLEX and FIONCLEX never get here. The default is ENOTTY.
  virtual Result<long> ioctl(Task& task, u32 request, u64 argument);
  // The fcntl commands that only one kind of file knows, such as F_SETPIPE_SZ.
  virtual Result<long> fcntl(Task& task, int command, u64 argument);
  // For fsync and fdatasync. The default is EINVAL.
  virtual Status sync(Task& task, bool data_only);
  // The default describes an anonymous inode.
  virtual Result<struct stat> stat(Task& task);
  // What /proc/PID/fd shows, such as "pipe:[12]".
  virtual std::string link_name(Task& task) = 0;
  // Opening that link. The default is ENXIO.
  virtual Result<std::shared_ptr<File>> reopen(Task& task, int open_flags);
  // For mmap, once the access mode has been checked. The default is ENODEV.
  virtual Result<Backing> backing(Task& task, bool shared, int protection);

  // The poll(2) events that hold now.
  virtual u32 ready(Task& /*task*/) { return POLLIN | POLLOUT | POLLRDNORM | POLLWRNORM; }
  // Notified, with the events concerned, wherever Linux would wake a poller: that defines
  // EPOLLET's edges. Null for a file that is always ready, which epoll refuses.
  virtual WaitQueue* waiters() { return nullptr; }
  // What pollers call, since a signalfd's queue depends on who asks.
  virtual WaitQueue* waiters_for(Task& /*task*/) { return waiters(); }

  bool readable() const;
  bool writable() const;
  bool nonblocking() const { return (flags & O_NONBLOCK) != 0; }
  template <class T>
  T* as() {
    // Several times faster than the general case, and most kinds of file are final.
    if constexpr (std::is_final_v<T>)
      return typeid(*this) == typeid(T) ? static_cast<T*>(this) : nullptr;
    return dynamic_cast<T*>(this);
  }
  virtual bool is_socket() const { return false; }

  int flags;           // As F_GETFL gives them.
  WaitQueue on_close;  // Notified from the destructor, when the derived object is already gone.
  Path path;  // Where it was opened. Empty for a pipe or the like, until `place_of` is asked.
  std::shared_ptr<AsyncOwner> async_owner;  // Who gets SIGIO. Null until someone asks for that.
};

using FilePtr = std::shared_ptr<File>;

// The kernel's O_LARGEFILE, which it sets on whatever is opened by name. glibc defines it as 0.
constexpr int kLargeFile = 0100000;

// The result of a transfer that met `error` after `done` bytes.
inline Result<size_t> partial(size_t done, Errno error) {
  return done > 0 ? Result<size_t>(done) : error;
}

// SEEK_SET, SEEK_CUR and SEEK_END, for a file of `size` bytes.
Result<i64> move_position(u64& position, i64 offset, int whence, u64 size);

}  // namespace norn::kernel
