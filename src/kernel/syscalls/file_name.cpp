// The names in directories, and where a task stands among them.

#include <climits>
#include <cstdio>

#include "kernel/fs/fd_table.h"
#include "kernel/fs/mount.h"
#include "kernel/fs/names.h"
#include "kernel/fs/services.h"
#include "kernel/fs/special_inodes.h"
#include "kernel/syscalls/families.h"
#include "kernel/task/task.h"

namespace norn::kernel {
namespace {

Status create(Task& task, Fd directory, GuestString path, const NodeRecipe& recipe) {
  const std::string text = TRY(load_path(task, path));
  TRY(create_node(task, TRY(PathWalk(task).resolve_parent(directory, text)), recipe));
  return {};
}

Status sys_mkdirat(Task& task, Fd directory, GuestString path, u32 mode) {
  return create(task, directory, path, {S_IFDIR | (mode & (ACCESSPERMS | S_ISVTX))});
}

Status sys_mkdir(Task& task, GuestString path, u32 mode) {
  return sys_mkdirat(task, kWorkingDirectory, path, mode);
}

Status sys_mknodat(Task& task, Fd directory, GuestString path, u16 mode, u32 device) {
  if ((mode & S_IFMT) == 0) mode |= S_IFREG;
  if (S_ISDIR(mode)) return Errno{EPERM};
  if (!S_ISREG(mode) && !S_ISCHR(mode) && !S_ISBLK(mode) && !S_ISFIFO(mode) && !S_ISSOCK(mode)) {
    return Errno{EINVAL};
  }
  return create(task, directory, path, {mode, device});
}

Status sys_mknod(Task& task, GuestString path, u16 mode, u32 device) {
  return sys_mknodat(task, kWorkingDirectory, path, mode, device);
}

Status sys_symlinkat(Task& task, GuestString target, Fd directory, GuestString path) {
  const std::string text = TRY(load_path(task, target));
  if (text.empty()) return Errno{ENOENT};
  return create(task, directory, path, {.mode = S_IFLNK, .link_target = text});
}

Status sys_symlink(Task& task, GuestString target, GuestString path) {
  return sys_symlinkat(task, target, kWorkingDirectory, path);
}

Status sys_linkat(Task& task, Fd old_directory, GuestString old_path, Fd directory,
                  GuestString path, int flags) {
  if ((flags & ~(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH)) != 0) return Errno{EINVAL};
  if ((flags & AT_EMPTY_PATH) != 0 && !task.credentials.can(CAP_DAC_READ_SEARCH)) {
    return Errno{ENOENT};
  }
  if ((flags & AT_SYMLINK_FOLLOW) == 0) flags |= AT_SYMLINK_NOFOLLOW;
  const Path source = TRY(resolve(task, old_directory, old_path, flags));
  const std::string text = TRY(load_path(task, path));
  return create_hard_link(task, source, TRY(PathWalk(task).resolve_parent(directory, text)));
}

Status sys_link(Task& task, GuestString old_path, GuestString path) {
  return sys_linkat(task, kWorkingDirectory, old_path, kWorkingDirectory, path, 0);
}

Status sys_unlinkat(Task& task, Fd directory, GuestString path, int flags) {
  if ((flags & ~AT_REMOVEDIR) != 0) return Errno{EINVAL};
  const std::string text = TRY(load_path(task, path));
  const Parent parent = TRY(PathWalk(task).resolve_parent(directory, text));
  return flags == AT_REMOVEDIR ? remove_directory(task, parent) : remove_file(task, parent);
}

template <int kFlags>
Status sys_unlink(Task& task, GuestString path) {
  return sys_unlinkat(task, kWorkingDirectory, path, kFlags);
}

Status sys_renameat2(Task& task, Fd old_directory, GuestString old_path, Fd directory,
                     GuestString path, u32 flags) {
  // overlayfs refuses RENAME_WHITEOUT too.
  if (flags != 0 && flags != RENAME_NOREPLACE && flags != RENAME_EXCHANGE) return Errno{EINVAL};
  const std::string old_text = TRY(load_path(task, old_path));
  const Parent from = TRY(PathWalk(task).resolve_parent(old_directory, old_text));
  const std::string text = TRY(load_path(task, path));
  return rename_node(task, from, TRY(PathWalk(task).resolve_parent(directory, text)), flags);
}

Status sys_renameat(Task& task, Fd old_directory, GuestString old_path, Fd directory,
                    GuestString path) {
  return sys_renameat2(task, old_directory, old_path, directory, path, 0);
}

Status sys_rename(Task& task, GuestString old_path, GuestString path) {
  return sys_renameat(task, kWorkingDirectory, old_path, kWorkingDirectory, path);
}

Status sys_chdir(Task& task, GuestString path) {
  return change_directory(task, TRY(load_path(task, path)));
}

Status sys_fchdir(Task& task, Fd fd) {
  const Path directory = place_of(task, *TRY(task.files().find_any(fd)));
  TRY(check_may_enter(task, directory));
  task.fs().working_directory = directory;
  return {};
}

Status sys_chroot(Task& task, GuestString path) {
  const Path directory = TRY(resolve(task, kWorkingDirectory, path));
  TRY(check_may_enter(task, directory));
  if (!task.credentials.can(CAP_SYS_CHROOT)) return Errno{EPERM};
  task.fs().root = directory;
  return {};
}

Result<size_t> sys_getcwd(Task& task, GuestBytes out, size_t size) {
  const FsContext& context = task.fs();
  if (context.working_directory.dentry->deleted) return Errno{ENOENT};
  std::string text = path_text(context.working_directory, context.root);
  if (!is_reachable(context.working_directory, context.root)) text.insert(0, "(unreachable)");
  if (text.size() >= PATH_MAX) return Errno{ENAMETOOLONG};
  if (text.size() >= size) return Errno{ERANGE};
  TRY(task.memory().write(out.address, text.c_str(), text.size() + 1));
  return text.size() + 1;
}

Result<u32> sys_umask(Task& task, u32 mask) {
  return std::exchange(task.fs().umask, mask & ACCESSPERMS);
}

// A container's mounts come from its setup, as where its root user lacks CAP_SYS_ADMIN.
Status sys_change_mounts(Task& task) {
  if (!task.credentials.can(CAP_SYS_ADMIN)) return Errno{EPERM};
  return task.unsupported("changing mounts", EPERM);
}

constexpr Syscall kCalls[] = {
    row<sys_mkdir>(SYS_mkdir),
    row<sys_mkdirat>(SYS_mkdirat),
    row<sys_mknod>(SYS_mknod),
    row<sys_mknodat>(SYS_mknodat),
    row<sys_symlink>(SYS_symlink),
    row<sys_symlinkat>(SYS_symlinkat),
    row<sys_link>(SYS_link),
    row<sys_linkat>(SYS_linkat),
    row<sys_unlink<0>>(SYS_unlink),
    row<sys_unlink<AT_REMOVEDIR>>(SYS_rmdir),
    row<sys_unlinkat>(SYS_unlinkat),
    row<sys_rename>(SYS_rename),
    row<sys_renameat>(SYS_renameat),
    row<sys_renameat2>(SYS_renameat2),
    row<sys_chdir>(SYS_chdir),
    row<sys_fchdir>(SYS_fchdir),
    row<sys_chroot>(SYS_chroot),
    row<sys_getcwd>(SYS_getcwd),
    row<sys_umask>(SYS_umask),
    row<sys_change_mounts>(SYS_mount, "Always EPERM"),
    row<sys_change_mounts>(SYS_umount2, "Always EPERM"),
    row<sys_change_mounts>(SYS_pivot_root, "Always EPERM"),
};

}  // namespace

SyscallFamily file_name_calls() { return kCalls; }

}  // namespace norn::kernel
