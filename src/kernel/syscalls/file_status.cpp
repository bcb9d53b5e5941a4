// Questions about files and file systems.

#include <linux/magic.h>
#include <linux/securebits.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <climits>

#include "kernel/fs/fd_table.h"
#include "kernel/fs/mount.h"
#include "kernel/fs/resolve.h"
#include "kernel/syscalls/families.h"
#include "kernel/task/task.h"

namespace norn::kernel {
namespace {

constexpr int kStatFlags = AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH | AT_NO_AUTOMOUNT;

struct Described {
  struct stat status;
  Path path;  // Empty for a pipe or the like.
};

Result<Described> describe(Task& task, Fd fd) {
  const FilePtr file = TRY(task.files().find_any(fd));
  return Described{file->path ? file->path.inode().status() : TRY(file->stat(task)), file->path};
}

Result<Described> describe(Task& task, Fd directory, GuestString path, int flags) {
  const std::string text = TRY(load_path(task, path));
  if (text.empty() && (flags & AT_EMPTY_PATH) != 0 && directory != kWorkingDirectory) {
    return describe(task, directory);
  }
  Path place = TRY(PathWalk(task).resolve(directory, text, flags));
  return Described{place.inode().status(), std::move(place)};
}

Status sys_fstat(Task& task, Fd fd, GuestPtr<struct stat> out) {
  return task.memory().store(out, TRY(describe(task, fd)).status);
}

Status sys_newfstatat(Task& task, Fd directory, GuestString path, GuestPtr<struct stat> out,
                      int flags) {
  if ((flags & ~(kStatFlags | AT_STATX_SYNC_TYPE)) != 0) return Errno{EINVAL};
  return task.memory().store(out, TRY(describe(task, directory, path, flags)).status);
}

template <int kFlags>
Status sys_stat(Task& task, GuestString path, GuestPtr<struct stat> out) {
  return sys_newfstatat(task, kWorkingDirectory, path, out, kFlags);
}

struct statx_timestamp to_timestamp(timespec time) {
  return {time.tv_sec, static_cast<u32>(time.tv_nsec)};
}

struct statx to_statx(const Described& file) {
  const struct stat& status = file.status;
  struct statx extended {};
  extended.stx_mask = STATX_BASIC_STATS;
  extended.stx_blksize = status.st_blksize;
  extended.stx_nlink = status.st_nlink;
  extended.stx_uid = status.st_uid;
  extended.stx_gid = status.st_gid;
  extended.stx_mode = status.st_mode;
  extended.stx_ino = status.st_ino;
  extended.stx_size = status.st_size;
  extended.stx_blocks = status.st_blocks;
  extended.stx_atime = to_timestamp(status.st_atim);
  extended.stx_ctime = to_timestamp(status.st_ctim);
  extended.stx_mtime = to_timestamp(status.st_mtim);
  extended.stx_rdev_major = major(status.st_rdev);
  extended.stx_rdev_minor = minor(status.st_rdev);
  extended.stx_dev_major = major(status.st_dev);
  extended.stx_dev_minor = minor(status.st_dev);
  extended.stx_attributes_mask = STATX_ATTR_MOUNT_ROOT;
  if (!file.path) return extended;

  extended.stx_mask |= STATX_MNT_ID | STATX_BTIME;
  extended.stx_mnt_id = file.path.mount->id;
  extended.stx_btime = to_timestamp(to_timespec(std::max<Nanos>(file.path.inode().born, 0)));
  if (file.path.dentry == file.path.mount->root) extended.stx_attributes = STATX_ATTR_MOUNT_ROOT;
  return extended;
}

Status sys_statx(Task& task, Fd directory, GuestString path, int flags, u32 mask,
                 GuestPtr<struct statx> out) {
  if ((flags & ~(kStatFlags | AT_STATX_SYNC_TYPE)) != 0 || (mask & STATX__RESERVED) != 0 ||
      (flags & AT_STATX_SYNC_TYPE) == AT_STATX_SYNC_TYPE) {
    return Errno{EINVAL};
  }
  return task.memory().store(out, to_statx(TRY(describe(task, directory, path, flags))));
}

struct statfs describe_file_system(const Described& file) {
  constexpr u64 kFlagsAreValid = 0x20;
  struct statfs out {};
  out.f_bsize = out.f_frsize = kPageSize;
  out.f_namelen = NAME_MAX;
  out.f_flags = kFlagsAreValid;
  out.f_fsid = {{static_cast<int>(file.status.st_dev), 0}};
  if (!file.path || file.status.st_dev != file.path.inode().file_system.device) {
    const u32 mode = file.status.st_mode;
    out.f_type = S_ISFIFO(mode)   ? PIPEFS_MAGIC
                 : S_ISSOCK(mode) ? SOCKFS_MAGIC
                                  : ANON_INODE_FS_MAGIC;
    return out;
  }
  const FileSystem& file_system = file.path.inode().file_system;
  out.f_type = file_system.type.magic;
  out.f_flags |= static_cast<long>(file.path.mount->flags | ST_NOATIME);
  if (file_system.type.stores_files) {
    const Storage& storage = file_system.storage;
    out.f_blocks = storage.bytes.total() / kPageSize;
    out.f_bfree = out.f_bavail = storage.bytes.free() / kPageSize;
    out.f_files = storage.nodes.total();
    out.f_ffree = storage.nodes.free();
  }
  return out;
}

Status sys_statfs(Task& task, GuestString path, GuestPtr<struct statfs> out) {
  const Described file = TRY(describe(task, kWorkingDirectory, path, 0));
  return task.memory().store(out, describe_file_system(file));
}

Status sys_fstatfs(Task& task, Fd fd, GuestPtr<struct statfs> out) {
  return task.memory().store(out, describe_file_system(TRY(describe(task, fd))));
}

// Those that access(2) judges by.
Credentials real_credentials(Credentials credentials) {
  credentials.uid.fs = credentials.uid.real;
  credentials.gid.fs = credentials.gid.real;
  if ((credentials.secure_bits & SECBIT_NO_SETUID_FIXUP) == 0) {
    credentials.effective = credentials.uid.real == 0 ? credentials.permitted : 0;
  }
  return credentials;
}

Status sys_faccessat2(Task& task, Fd directory, GuestString text, int access, int flags) {
  if ((access & ~(R_OK | W_OK | X_OK)) != 0 ||
      (flags & ~(AT_EACCESS | AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)) != 0) {
    return Errno{EINVAL};
  }
  const Credentials credentials =
      (flags & AT_EACCESS) != 0 ? task.credentials : real_credentials(task.credentials);
  const Path path =
      TRY(PathWalk(task, credentials).resolve(directory, TRY(load_path(task, text)), flags));
  const Inode& inode = path.inode();
  if ((access & X_OK) != 0 && inode.is_regular() && path.mount->has(ST_NOEXEC)) {
    return Errno{EACCES};
  }
  TRY(inode.check_access(credentials, access));
  const bool stored = inode.is_regular() || inode.is_directory() || inode.is_link();
  return (access & W_OK) != 0 && stored ? path.mount->check_writable() : Status{};
}

Status sys_faccessat(Task& task, Fd directory, GuestString path, int access) {
  return sys_faccessat2(task, directory, path, access, 0);
}

Status sys_access(Task& task, GuestString path, int access) {
  return sys_faccessat(task, kWorkingDirectory, path, access);
}

Result<size_t> sys_readlinkat(Task& task, Fd directory, GuestString path, GuestBytes out,
                              int size) {
  if (size <= 0) return Errno{EINVAL};
  const std::string text = TRY(load_path(task, path));
  const Path link =
      TRY(PathWalk(task).resolve(directory, text, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH));
  if (!link.inode().is_link()) return Errno{text.empty() ? ENOENT : EINVAL};
  const std::string target = TRY(as_link(link.inode()).target(task));
  const size_t count = std::min<size_t>(target.size(), size);
  TRY(task.memory().write(out.address, target.data(), count));
  return count;
}

Result<size_t> sys_readlink(Task& task, GuestString path, GuestBytes out, int size) {
  return sys_readlinkat(task, kWorkingDirectory, path, out, size);
}

// As on overlayfs without its nfs_export option.
Status sys_name_to_handle_at(Task& task, Fd directory, GuestString path, GuestBytes /*handle*/,
                             GuestPtr<int> /*mount_id*/, int flags) {
  if ((flags & ~(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH)) != 0) return Errno{EINVAL};
  if ((flags & AT_SYMLINK_FOLLOW) == 0) flags |= AT_SYMLINK_NOFOLLOW;
  TRY(resolve(task, directory, path, flags));
  return Errno{EOPNOTSUPP};
}

constexpr Syscall kCalls[] = {
    row<sys_stat<0>>(SYS_stat),
    row<sys_stat<AT_SYMLINK_NOFOLLOW>>(SYS_lstat),
    row<sys_fstat>(SYS_fstat),
    row<sys_newfstatat>(SYS_newfstatat),
    row<sys_statx>(SYS_statx),
    row<sys_statfs>(SYS_statfs),
    row<sys_fstatfs>(SYS_fstatfs),
    row<sys_access>(SYS_access),
    row<sys_faccessat>(SYS_faccessat),
    row<sys_faccessat2>(SYS_faccessat2),
    row<sys_readlink>(SYS_readlink),
    row<sys_readlinkat>(SYS_readlinkat),
    row<sys_name_to_handle_at>(SYS_name_to_handle_at, "No file system has handles"),
};

}  // namespace

SyscallFamily file_status_calls() { return kCalls; }

}  // namespace norn::kernel
