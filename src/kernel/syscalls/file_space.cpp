// The sizes of files, and their durability.

#include <sys/inotify.h>
#include <unistd.h>

#include "kernel/fs/fd_table.h"
#include "kernel/fs/inotify.h"
#include "kernel/fs/mount.h"
#include "kernel/fs/regular_file.h"
#include "kernel/fs/resolve.h"
#include "kernel/syscalls/families.h"
#include "kernel/task/task.h"

namespace norn::kernel {
namespace {

Status resize(Task& task, const Path& path, u64 size) {
  TRY(path.inode().resize(task, size));
  report_event(*path.dentry, IN_MODIFY);
  return {};
}

Status sys_truncate(Task& task, GuestString text, i64 size) {
  if (size < 0) return Errno{EINVAL};
  const Path path = TRY(resolve(task, kWorkingDirectory, text));
  if (!path.inode().is_regular()) return Errno{path.inode().is_directory() ? EISDIR : EINVAL};
  TRY(path.mount->check_writable());
  TRY(path.inode().check_access(task.credentials, W_OK));
  return resize(task, path, size);
}

Status sys_ftruncate(Task& task, Fd fd, i64 size) {
  if (size < 0) return Errno{EINVAL};
  const FilePtr file = TRY(task.files().find(fd));
  if (!file->path || !file->path.inode().is_regular() || !file->writable()) return Errno{EINVAL};
  return resize(task, file->path, size);
}

Status change_space(Task& task, RegularInode& inode, int mode, Range range) {
  const bool keep_size = (mode & FALLOC_FL_KEEP_SIZE) != 0;
  switch (mode & ~FALLOC_FL_KEEP_SIZE) {
    case 0:
      return inode.allocate(task, range, keep_size);
    case FALLOC_FL_PUNCH_HOLE:
      return keep_size ? inode.punch(task, range) : Errno{EOPNOTSUPP};
    case FALLOC_FL_ZERO_RANGE:
      // The first step makes sure of the space before any data is lost.
      TRY(inode.allocate(task, range, keep_size));
      TRY(inode.punch(task, range));
      return inode.allocate(task, range, keep_size);
    case FALLOC_FL_COLLAPSE_RANGE:
    case FALLOC_FL_INSERT_RANGE:
      return task.unsupported("fallocate that moves data", EOPNOTSUPP);
    default:
      return Errno{EOPNOTSUPP};
  }
}

Status sys_fallocate(Task& task, Fd fd, int mode, i64 offset, i64 size) {
  const FilePtr file = TRY(task.files().find(fd));
  if (offset < 0 || size <= 0) return Errno{EINVAL};
  if (!file->writable()) return Errno{EBADF};
  auto* regular = file->as<RegularFile>();
  if (regular == nullptr) return Errno{S_ISFIFO(TRY(file->stat(task)).st_mode) ? ESPIPE : ENODEV};
  const auto start = static_cast<u64>(offset);
  TRY(change_space(task, regular->inode(), mode, {start, start + size}));
  report_event(*file->path.dentry, IN_MODIFY);
  return {};
}

template <bool kDataOnly>
Status sys_fsync(Task& task, Fd fd) {
  return TRY(task.files().find(fd))->sync(task, kDataOnly);
}

// Only a power cut loses written data, so these have nothing to wait for.
Status sys_sync(Task& /*task*/) { return {}; }

Status sys_syncfs(Task& task, Fd fd) {
  TRY(task.files().find(fd));
  return {};
}

// It starts writeback, and promises no durability.
Status sys_sync_file_range(Task& task, Fd fd, i64 offset, i64 size, u32 flags) {
  constexpr u32 kFlags =
      SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER;
  const FilePtr file = TRY(task.files().find(fd));
  if ((flags & ~kFlags) != 0 || offset < 0 || size < 0 || size > INT64_MAX - offset) {
    return Errno{EINVAL};
  }
  const u32 mode = TRY(file->stat(task)).st_mode;
  return S_ISREG(mode) || S_ISDIR(mode) ? Status{} : Errno{ESPIPE};
}

// Advice about the page cache changes nothing that a guest can see.
Status sys_fadvise64(Task& task, Fd fd, i64 /*offset*/, i64 size, u32 advice) {
  const FilePtr file = TRY(task.files().find(fd));
  if (S_ISFIFO(TRY(file->stat(task)).st_mode)) return Errno{ESPIPE};
  return size < 0 || advice > POSIX_FADV_NOREUSE ? Errno{EINVAL} : Status{};
}

Status sys_readahead(Task& task, Fd fd, i64 /*offset*/, i64 size) {
  const FilePtr file = TRY(task.files().find(fd));
  if (!file->readable()) return Errno{EBADF};
  return size < 0 || !S_ISREG(TRY(file->stat(task)).st_mode) ? Errno{EINVAL} : Status{};
}

constexpr Syscall kCalls[] = {
    row<sys_truncate>(SYS_truncate),
    row<sys_ftruncate>(SYS_ftruncate),
    row<sys_fallocate>(SYS_fallocate, "No collapsing or inserting of ranges"),
    row<sys_fsync<false>>(SYS_fsync),
    row<sys_fsync<true>>(SYS_fdatasync),
    row<sys_sync>(SYS_sync),
    row<sys_syncfs>(SYS_syncfs),
    row<sys_sync_file_range>(SYS_sync_file_range),
    row<sys_fadvise64>(SYS_fadvise64),
    row<sys_readahead>(SYS_readahead),
};

}  // namespace

SyscallFamily file_space_calls() { return kCalls; }

}  // namespace norn::kernel
