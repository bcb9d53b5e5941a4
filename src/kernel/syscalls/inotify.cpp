#include "kernel/fs/inotify.h"

#include <sys/inotify.h>
#include <unistd.h>

#include "kernel/fs/fd_table.h"
#include "kernel/fs/resolve.h"
#include "kernel/syscalls/families.h"
#include "kernel/task/task.h"

namespace norn::kernel {
namespace {

Result<Fd> sys_inotify_init1(Task& task, int flags) {
  if ((flags & ~(IN_NONBLOCK | IN_CLOEXEC)) != 0) return Errno{EINVAL};
  return task.files().add(task, TRY(make_inotify(task, flags & IN_NONBLOCK)),
                          (flags & IN_CLOEXEC) != 0);
}

Result<Fd> sys_inotify_init(Task& task) { return sys_inotify_init1(task, 0); }

Result<FilePtr> find_inotify(Task& task, Fd fd) {
  FilePtr file = TRY(task.files().find(fd));
  if (!is_inotify(*file)) return Errno{EINVAL};
  return file;
}

Result<int> sys_inotify_add_watch(Task& task, Fd fd, GuestString text, u32 mask) {
  constexpr u32 kExclusive = IN_MASK_ADD | IN_MASK_CREATE;
  constexpr u32 kKnown = IN_ALL_EVENTS | IN_UNMOUNT | IN_Q_OVERFLOW | IN_IGNORED | IN_ONLYDIR |
                         IN_DONT_FOLLOW | IN_EXCL_UNLINK | kExclusive | IN_ISDIR | IN_ONESHOT;
  if (mask == 0 || (mask & ~kKnown) != 0) return Errno{EINVAL};
  const FilePtr file = TRY(find_inotify(task, fd));
  if ((mask & kExclusive) == kExclusive) return Errno{EINVAL};
  const int at_flags = (mask & IN_DONT_FOLLOW) != 0 ? AT_SYMLINK_NOFOLLOW : 0;
  const Path path = TRY(resolve(task, kWorkingDirectory, text, at_flags));
  if ((mask & IN_ONLYDIR) != 0 && !path.inode().is_directory()) return Errno{ENOTDIR};
  TRY(path.inode().check_access(task.credentials, R_OK));
  return add_watch(*file, path, mask);
}

Status sys_inotify_rm_watch(Task& task, Fd fd, int descriptor) {
  return remove_watch(*TRY(find_inotify(task, fd)), descriptor);
}

constexpr Syscall kCalls[] = {
    row<sys_inotify_init>(SYS_inotify_init),
    row<sys_inotify_init1>(SYS_inotify_init1),
    row<sys_inotify_add_watch>(SYS_inotify_add_watch),
    row<sys_inotify_rm_watch>(SYS_inotify_rm_watch),
};

}  // namespace

SyscallFamily inotify_calls() { return kCalls; }

}  // namespace norn::kernel
