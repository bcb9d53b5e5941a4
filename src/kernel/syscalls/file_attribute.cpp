// Changing the mode, owner and times of a file.

#include <sys/inotify.h>
#include <unistd.h>
#include <utime.h>

#include "kernel/fs/inotify.h"
#include "kernel/fs/mount.h"
#include "kernel/fs/resolve.h"
#include "kernel/syscalls/families.h"
#include "kernel/task/task.h"

namespace norn::kernel {
namespace {

constexpr int kPathFlags = AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH;
constexpr u32 kUnchanged = UINT32_MAX;

Status finish(const Path& path, u32 event = IN_ATTRIB) {
  path.inode().mark_changed();
  report_event(*path.dentry, event);
  return {};
}

Status change_mode(Task& task, const Path& path, u32 mode) {
  Inode& inode = path.inode();
  TRY(path.mount->check_writable());
  if (inode.is_link()) return Errno{EOPNOTSUPP};
  if (!inode.is_controlled_by(task.credentials) || &inode.file_system.type == &kProcFs) {
    return Errno{EPERM};
  }
  if (!task.credentials.in_group(inode.gid) && !task.credentials.can(CAP_FSETID)) mode &= ~S_ISGID;
  inode.mode = (inode.mode & S_IFMT) | (mode & ALLPERMS);
  return finish(path);
}

Status sys_fchmodat(Task& task, Fd directory, GuestString path, u32 mode) {
  return change_mode(task, TRY(resolve(task, directory, path)), mode);
}

Status sys_chmod(Task& task, GuestString path, u32 mode) {
  return sys_fchmodat(task, kWorkingDirectory, path, mode);
}

Status sys_fchmod(Task& task, Fd fd, u32 mode) {
  return change_mode(task, TRY(resolve(task, fd)), mode);
}

Status change_owner(Task& task, const Path& path, Uid uid, Gid gid) {
  Inode& inode = path.inode();
  const Credentials& credentials = task.credentials;
  TRY(path.mount->check_writable());
  if (!credentials.can(CAP_CHOWN)) {
    const bool owns = credentials.uid.fs == inode.uid;
    if (uid != kUnchanged && (!owns || uid != inode.uid)) return Errno{EPERM};
    if (gid != kUnchanged && (!owns || (gid != inode.gid && !credentials.in_group(gid)))) {
      return Errno{EPERM};
    }
  }
  if (!inode.is_directory() && inode.is_controlled_by(credentials)) inode.drop_set_id_bits();
  if (uid != kUnchanged) inode.uid = uid;
  if (gid != kUnchanged) inode.gid = gid;
  return finish(path);
}

Status sys_fchownat(Task& task, Fd directory, GuestString path, Uid uid, Gid gid, int flags) {
  if ((flags & ~kPathFlags) != 0) return Errno{EINVAL};
  return change_owner(task, TRY(resolve(task, directory, path, flags)), uid, gid);
}

template <int kFlags>
Status sys_chown(Task& task, GuestString path, Uid uid, Gid gid) {
  return sys_fchownat(task, kWorkingDirectory, path, uid, gid, kFlags);
}

Status sys_fchown(Task& task, Fd fd, Uid uid, Gid gid) {
  return change_owner(task, TRY(resolve(task, fd)), uid, gid);
}

template <class Time>
struct Times {
  Time accessed;
  Time modified;
};

constexpr Times<timespec> kBothNow{{0, UTIME_NOW}, {0, UTIME_NOW}};

bool is_valid(timespec time) {
  return time.tv_nsec == UTIME_NOW || time.tv_nsec == UTIME_OMIT ||
         (time.tv_nsec >= 0 && time.tv_nsec < kSecond);
}

Status change_times(Task& task, Fd directory, GuestString text, Times<timespec> times, int flags) {
  const bool by_descriptor = !text && directory != kWorkingDirectory;
  if ((flags & ~(by_descriptor ? 0 : kPathFlags)) != 0) return Errno{EINVAL};
  const Path path =
      TRY(by_descriptor ? resolve(task, directory) : resolve(task, directory, text, flags));
  if (!is_valid(times.accessed) || !is_valid(times.modified)) return Errno{EINVAL};
  TRY(path.mount->check_writable());
  Inode& inode = path.inode();
  if (!inode.is_controlled_by(task.credentials)) {
    const bool touches = times.accessed.tv_nsec == UTIME_NOW && times.modified.tv_nsec == UTIME_NOW;
    TRY(touches ? inode.check_access(task.credentials, W_OK) : Errno{EPERM});
  }

  const auto set = [&](timespec& field, timespec time) {
    if (time.tv_nsec != UTIME_OMIT) field = time.tv_nsec == UTIME_NOW ? inode.now() : time;
  };
  set(inode.accessed, times.accessed);
  set(inode.modified, times.modified);
  if (times.modified.tv_nsec == UTIME_OMIT) return finish(path, IN_ACCESS);
  return finish(path, times.accessed.tv_nsec == UTIME_OMIT ? IN_MODIFY : IN_ATTRIB);
}

Status sys_utimensat(Task& task, Fd directory, GuestString path, GuestPtr<Times<timespec>> in,
                     int flags) {
  const Times<timespec> times = in ? TRY(task.memory().load(in)) : kBothNow;
  if (times.accessed.tv_nsec == UTIME_OMIT && times.modified.tv_nsec == UTIME_OMIT) return {};
  return change_times(task, directory, path, times, flags);
}

Result<timespec> widen(timeval time) {
  if (time.tv_usec < 0 || time.tv_usec >= kSecond / kMicrosecond) return Errno{EINVAL};
  return timespec{time.tv_sec, time.tv_usec * kMicrosecond};
}

Status sys_futimesat(Task& task, Fd directory, GuestString path, GuestPtr<Times<timeval>> in) {
  if (!in) return change_times(task, directory, path, kBothNow, 0);
  const Times<timeval> times = TRY(task.memory().load(in));
  const timespec accessed = TRY(widen(times.accessed));
  return change_times(task, directory, path, {accessed, TRY(widen(times.modified))}, 0);
}

Status sys_utimes(Task& task, GuestString path, GuestPtr<Times<timeval>> in) {
  return sys_futimesat(task, kWorkingDirectory, path, in);
}

Status sys_utime(Task& task, GuestString path, GuestPtr<utimbuf> in) {
  if (!in) return change_times(task, kWorkingDirectory, path, kBothNow, 0);
  const utimbuf times = TRY(task.memory().load(in));
  return change_times(task, kWorkingDirectory, path, {{times.actime, 0}, {times.modtime, 0}}, 0);
}

constexpr Syscall kCalls[] = {
    row<sys_chmod>(SYS_chmod),
    row<sys_fchmod>(SYS_fchmod),
    row<sys_fchmodat>(SYS_fchmodat),
    row<sys_chown<0>>(SYS_chown),
    row<sys_chown<AT_SYMLINK_NOFOLLOW>>(SYS_lchown),
    row<sys_fchown>(SYS_fchown),
    row<sys_fchownat>(SYS_fchownat),
    row<sys_utime>(SYS_utime),
    row<sys_utimes>(SYS_utimes),
    row<sys_futimesat>(SYS_futimesat),
    row<sys_utimensat>(SYS_utimensat),
};

}  // namespace

SyscallFamily file_attribute_calls() { return kCalls; }

}  // namespace norn::kernel
