#include "kernel/fs/file.h"

#include <sys/inotify.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "kernel/fs/inode.h"
#include "kernel/fs/inotify.h"
#include "kernel/fs/locks.h"
#include "kernel/time/clock.h"

namespace norn::kernel {

File::~File() {
  on_close.notify();
  if (!path || (flags & O_PATH) != 0) return;
  release_locks(path.inode(), this);
  report_event(*path.dentry, writable() ? IN_CLOSE_WRITE : IN_CLOSE_NOWRITE);
}

Result<size_t> File::read(Task& /*task*/, IoBuffer& /*out*/, const IoOptions& /*options*/) {
  return Errno{EINVAL};
}

Result<size_t> File::write(Task& /*task*/, IoBuffer& /*in*/, const IoOptions& /*options*/) {
  return Errno{EINVAL};
}

Result<i64> File::seek(Task& /*task*/, i64 /*offset*/, int /*whence*/) { return Errno{ESPIPE}; }

Result<long> File::ioctl(Task& /*task*/, u32 /*request*/, u64 /*argument*/) {
  return Errno{ENOTTY};
}

Result<long> File::fcntl(Task& /*task*/, int command, u64 /*argument*/) {
  return Errno{command == F_GETPIPE_SZ || command == F_SETPIPE_SZ ? EBADF : EINVAL};
}

Status File::sync(Task& /*task*/, bool /*data_only*/) { return Errno{EINVAL}; }

Result<struct stat> File::stat(Task& /*task*/) {
  if (path) return path.inode().status();
  // All such files share one inode, which is as old as the machine.
  struct stat status {};
  status.st_dev = makedev(0, 14);
  status.st_ino = 1;
  status.st_nlink = 1;
  status.st_mode = 0600;
  status.st_blksize = kPageSize;
  status.st_atim = status.st_mtim = status.st_ctim = to_timespec(Clock::kEpoch - Clock::kUptime);
  return status;
}

Result<FilePtr> File::reopen(Task& /*task*/, int /*open_flags*/) { return Errno{ENXIO}; }

Result<Backing> File::backing(Task& /*task*/, bool /*shared*/, int /*protection*/) {
  return Errno{ENODEV};
}

bool File::readable() const {
  const int mode = flags & (O_ACCMODE | O_PATH);
  return mode == O_RDONLY || mode == O_RDWR;
}

bool File::writable() const {
  const int mode = flags & (O_ACCMODE | O_PATH);
  return mode == O_WRONLY || mode == O_RDWR;
}

Result<i64> move_position(u64& position, i64 offset, int whence, u64 size) {
  if (whence != SEEK_SET && whence != SEEK_CUR && whence != SEEK_END) return Errno{EINVAL};
  const u64 base = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? position : size;
  i64 target = 0;
  if (__builtin_add_overflow(base, offset, &target) || target < 0) return Errno{EINVAL};
  position = target;
  return target;
}

}  // namespace norn::kernel
