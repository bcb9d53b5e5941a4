// Opening, closing, duplicating and controlling descriptors.

#include <linux/close_range.h>
#include <linux/openat2.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "kernel/fs/async_owner.h"
#include "kernel/fs/directory.h"
#include "kernel/fs/fd_table.h"
#include "kernel/fs/locks.h"
#include "kernel/fs/open.h"
#include "kernel/syscalls/families.h"
#include "kernel/task/task.h"

namespace norn::kernel {
namespace {

constexpr int kOpenFlags = O_ACCMODE | O_CREAT | O_EXCL | O_NOCTTY | O_TRUNC | O_APPEND |
                           O_NONBLOCK | O_SYNC | O_ASYNC | O_DIRECT | kLargeFile | O_NOFOLLOW |
                           O_NOATIME | O_CLOEXEC | O_PATH | O_TMPFILE;

Result<Fd> open_descriptor(Task& task, Fd directory, GuestString path, const OpenRequest& request) {
  const std::string text = TRY(load_path(task, path));
  // A process that is out of descriptors creates no file.
  TRY(task.files().lowest_free(task));
  FilePtr file = TRY(open_file(task, directory, text, request));
  return task.files().add(task, std::move(file), (request.flags & O_CLOEXEC) != 0);
}

Result<Fd> sys_openat(Task& task, Fd directory, GuestString path, int flags, u32 mode) {
  return open_descriptor(task, directory, path, {flags & kOpenFlags, mode});
}

Result<Fd> sys_open(Task& task, GuestString path, int flags, u32 mode) {
  return sys_openat(task, kWorkingDirectory, path, flags, mode);
}

Result<Fd> sys_creat(Task& task, GuestString path, u32 mode) {
  return sys_open(task, path, O_CREAT | O_WRONLY | O_TRUNC, mode);
}

bool is_valid(const open_how& how) {
  constexpr u64 kScopes = RESOLVE_BENEATH | RESOLVE_IN_ROOT;
  constexpr u64 kRestrictions =
      kScopes | RESOLVE_NO_XDEV | RESOLVE_NO_MAGICLINKS | RESOLVE_NO_SYMLINKS | RESOLVE_CACHED;
  const u64 flags =
      (how.flags & O_PATH) != 0 ? O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC : kOpenFlags;
  const u64 modes = (how.flags & (O_CREAT | O_TMPFILE) & ~O_DIRECTORY) != 0 ? ALLPERMS : 0;
  return (how.flags & ~flags) == 0 && (how.mode & ~modes) == 0 &&
         (how.resolve & ~kRestrictions) == 0 && (how.resolve & kScopes) != kScopes;
}

Result<Fd> sys_openat2(Task& task, Fd directory, GuestString path, GuestPtr<open_how> in,
                       size_t size) {
  if (size < sizeof(open_how)) return Errno{EINVAL};
  if (size > kPageSize) return Errno{E2BIG};
  std::vector<u8> extension(size - sizeof(open_how));
  TRY(task.memory().read((in + 1).address, extension.data(), extension.size()));
  if (std::ranges::any_of(extension, std::identity())) return Errno{E2BIG};
  const open_how how = TRY(task.memory().load(in));
  if (!is_valid(how)) return Errno{EINVAL};
  const bool changes = (how.flags & (O_TRUNC | O_CREAT | O_TMPFILE) & ~O_DIRECTORY) != 0;
  if (changes && (how.resolve & RESOLVE_CACHED) != 0) return Errno{EAGAIN};
  return open_descriptor(task, directory, path,
                         {static_cast<int>(how.flags), static_cast<u32>(how.mode), how.resolve});
}

Result<Fd> sys_memfd_create(Task& task, GuestString name, u32 flags) {
  constexpr size_t kLabelBytesMax = 250;  // With "memfd:" it makes a file name.
  if ((flags & MFD_HUGETLB) != 0) return task.unsupported("memfd_create MFD_HUGETLB", EINVAL);
  if ((flags & ~(MFD_CLOEXEC | MFD_ALLOW_SEALING)) != 0) return Errno{EINVAL};
  const Result<std::string> label = task.memory().load_string(name, kLabelBytesMax);
  if (label.is(ENAMETOOLONG)) return Errno{EINVAL};
  FilePtr file = TRY(create_memory_file(task, TRY(label), (flags & MFD_ALLOW_SEALING) != 0));
  return task.files().add(task, std::move(file), (flags & MFD_CLOEXEC) != 0);
}

Status sys_close(Task& task, Fd fd) { return task.files().close(fd); }

Status sys_close_range(Task& task, u32 first, u32 last, u32 flags) {
  if ((flags & ~(CLOSE_RANGE_UNSHARE | CLOSE_RANGE_CLOEXEC)) != 0 || first > last) {
    return Errno{EINVAL};
  }
  if ((flags & CLOSE_RANGE_UNSHARE) != 0 && task.shared_files.use_count() > 1) {
    task.shared_files = task.files().copy();
  }
  FdTable& table = task.files();
  for (auto fd = table.next_open(first); fd && static_cast<u32>(*fd) <= last;
       fd = table.next_open(static_cast<u32>(*fd) + 1)) {
    if ((flags & CLOSE_RANGE_CLOEXEC) != 0) {
      table.set_close_on_exec(*fd, true);
    } else {
      table.close(*fd).ignore();
    }
  }
  return {};
}

Result<Fd> sys_dup(Task& task, Fd fd) {
  return task.files().add(task, TRY(task.files().find_any(fd)), false);
}

Result<Fd> sys_dup3(Task& task, Fd from, Fd to, int flags) {
  if ((flags & ~O_CLOEXEC) != 0 || from == to) return Errno{EINVAL};
  if (static_cast<u32>(to) >= FdTable::limit(task)) return Errno{EBADF};
  task.files().put(to, TRY(task.files().find_any(from)), flags != 0);
  return to;
}

Result<Fd> sys_dup2(Task& task, Fd from, Fd to) {
  if (from != to) return sys_dup3(task, from, to, 0);
  TRY(task.files().find_any(from));
  return to;
}

Status set_status_flags(Task& task, File& file, Fd fd, int flags) {
  constexpr int kChangeable = O_APPEND | O_NONBLOCK | O_DIRECT | O_NOATIME;
  if ((flags & ~file.flags & O_NOATIME) != 0 && file.path &&
      !file.path.inode().is_controlled_by(task.credentials)) {
    return Errno{EPERM};
  }
  file.flags = (file.flags & ~kChangeable) | (flags & kChangeable);
  AsyncOwner::enable(task, file, fd, (flags & O_ASYNC) != 0);
  return {};
}

Result<long> control_owner(Task& task, AsyncOwner& async, int command, u64 argument) {
  const auto value = static_cast<int>(argument);
  switch (command) {
    case F_GETOWN:
      return async.owner.type == F_OWNER_PGRP ? -async.owner.pid : async.owner.pid;
    case F_SETOWN:
      if (value == INT32_MIN) return Errno{EINVAL};
      TRY(async.set_owner({value < 0 ? F_OWNER_PGRP : F_OWNER_PID, std::abs(value)}));
      return 0;
    case F_GETOWN_EX:
      TRY(task.memory().store(GuestPtr<AsyncOwner::Owner>{argument}, async.owner));
      return 0;
    case F_SETOWN_EX:
      TRY(async.set_owner(TRY(task.memory().load(GuestPtr<AsyncOwner::Owner>{argument}))));
      return 0;
    case F_GETSIG:
      return async.signal;
    default:
      if (value < 0 || value > kSignalMax) return Errno{EINVAL};
      async.signal = value;
      return 0;
  }
}

// The commands that an O_PATH descriptor does not take.
Result<long> control_file(Task& task, Fd fd, int command, u64 argument) {
  const FilePtr file = TRY(task.files().find(fd));
  switch (command) {
    case F_SETFL:
      TRY(set_status_flags(task, *file, fd, static_cast<int>(argument)));
      return 0;
    case F_GETLK:
    case F_SETLK:
    case F_SETLKW:
    case F_OFD_GETLK:
    case F_OFD_SETLK:
    case F_OFD_SETLKW:
      TRY(control_range_lock(task, fd, command, {argument}));
      return 0;
    case F_GETOWN:
    case F_SETOWN:
    case F_GETOWN_EX:
    case F_SETOWN_EX:
    case F_GETSIG:
    case F_SETSIG:
      return control_owner(task, AsyncOwner::of(task, *file), command, argument);
    case F_GETLEASE:
      return F_UNLCK;
    case F_SETLEASE:
      return task.unsupported("fcntl F_SETLEASE", EINVAL);  // As when fs.leases-enable is 0.
    case F_NOTIFY:
      TRY(request_directory_notices(task, fd, *file, argument));
      return 0;
    default:
      return file->fcntl(task, command, argument);
  }
}

Result<long> sys_fcntl(Task& task, Fd fd, int command, u64 argument) {
  FdTable& table = task.files();
  const FilePtr file = TRY(table.find_any(fd));
  switch (command) {
    case F_DUPFD:
    case F_DUPFD_CLOEXEC:
      if (static_cast<u32>(argument) >= FdTable::limit(task)) return Errno{EINVAL};
      return static_cast<long>(
          TRY(table.add(task, file, command == F_DUPFD_CLOEXEC, static_cast<int>(argument))));
    case F_GETFD:
      return table.closes_on_exec(fd) ? FD_CLOEXEC : 0;
    case F_SETFD:
      table.set_close_on_exec(fd, (argument & FD_CLOEXEC) != 0);
      return 0;
    case F_GETFL:
      return file->flags;
    default:
      return control_file(task, fd, command, argument);
  }
}

Result<long> sys_ioctl(Task& task, Fd fd, u32 request, u64 argument) {
  const FilePtr file = TRY(task.files().find(fd));
  if (request == FIOCLEX || request == FIONCLEX) {
    task.files().set_close_on_exec(fd, request == FIOCLEX);
    return 0;
  }
  if (request != FIONBIO && request != FIOASYNC) return file->ioctl(task, request, argument);

  const bool on = TRY(task.memory().load(GuestPtr<int>{argument})) != 0;
  if (request == FIONBIO) {
    file->flags = on ? file->flags | O_NONBLOCK : file->flags & ~O_NONBLOCK;
    return 0;
  }
  if (on && file->waiters() == nullptr) return Errno{ENOTTY};
  AsyncOwner::enable(task, *file, fd, on);
  return 0;
}

Status sys_flock(Task& task, Fd fd, int operation) {
  const int kind = operation & ~LOCK_NB;
  if (kind != LOCK_SH && kind != LOCK_EX && kind != LOCK_UN) return Errno{EINVAL};
  const FilePtr file = TRY(task.files().find(fd));
  if (kind != LOCK_UN && !file->readable() && !file->writable()) return Errno{EBADF};
  return lock_whole_file(task, *file, operation);
}

constexpr Syscall kCalls[] = {
    row<sys_open>(SYS_open),
    row<sys_openat>(SYS_openat),
    row<sys_openat2>(SYS_openat2),
    row<sys_creat>(SYS_creat),
    row<sys_memfd_create>(SYS_memfd_create, "No huge pages"),
    row<sys_close>(SYS_close),
    row<sys_close_range>(SYS_close_range),
    row<sys_dup>(SYS_dup),
    row<sys_dup2>(SYS_dup2),
    row<sys_dup3>(SYS_dup3),
    row<sys_fcntl>(SYS_fcntl, "No leases or DN_RENAME"),
    row<sys_ioctl>(SYS_ioctl),
    row<sys_flock>(SYS_flock),
};

}  // namespace

SyscallFamily descriptor_calls() { return kCalls; }

}  // namespace norn::kernel
