// Extended attributes. The file systems have no ACLs, and the image's attributes are not read.

#include <linux/limits.h>
#include <sys/inotify.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "kernel/fs/inotify.h"
#include "kernel/fs/mount.h"
#include "kernel/fs/resolve.h"
#include "kernel/syscalls/families.h"
#include "kernel/task/task.h"

namespace norn::kernel {
namespace {

// An inode's attributes share one block, as on ext4. They live in the state heap, so the block is
// charged to the disk at a rate that keeps a full disk of them small.
constexpr u64 kAttributeBytesMax = kPageSize;
constexpr u64 kEntryOverheadBytes = 16;
constexpr u64 kDiskBytesPerByte = 64;

// The three ways in which each call names its file.
struct ByPath {
  using Argument = GuestString;
  static Result<Path> find(Task& task, GuestString path) {
    return resolve(task, kWorkingDirectory, path);
  }
};
struct ByLink {
  using Argument = GuestString;
  static Result<Path> find(Task& task, GuestString path) {
    return resolve(task, kWorkingDirectory, path, AT_SYMLINK_NOFOLLOW);
  }
};
struct ByDescriptor {
  using Argument = Fd;
  static Result<Path> find(Task& task, Fd fd) { return resolve(task, fd); }
};

Result<std::string> load_name(Task& task, GuestString text) {
  Result<std::string> name = task.memory().load_string(text, XATTR_NAME_MAX + 1);
  if (name.is(ENAMETOOLONG) || (name.ok() && name.value().empty())) return Errno{ERANGE};
  return name;
}

// `access` is R_OK or W_OK.
Status check_attribute(const Task& task, const Inode& inode, std::string_view name, int access) {
  const Credentials& credentials = task.credentials;
  const std::string_view space = name.substr(0, name.find('.') + 1);
  const Errno refusal{access == W_OK ? EPERM : ENODATA};
  if (space == "user.") {
    if (!inode.is_regular() && !inode.is_directory()) return refusal;
    const bool sticky = inode.is_directory() && (inode.mode & S_ISVTX) != 0;
    if (sticky && access == W_OK && !inode.is_controlled_by(credentials)) return refusal;
    TRY(inode.check_access(credentials, access));
  } else if (space == "trusted." || space == "security.") {
    const bool open_to_all = space == "security." && access == R_OK;
    if (!open_to_all && !credentials.can(CAP_SYS_ADMIN)) return refusal;
  } else {
    return Errno{EOPNOTSUPP};
  }
  if (!inode.file_system.type.stores_files) return Errno{EOPNOTSUPP};
  return name == space ? Errno{EINVAL} : Status{};
}

const std::string* find_value(const Inode& inode, std::string_view name) {
  if (inode.extras() == nullptr) return nullptr;
  const auto attribute = inode.extras()->attributes.find(name);
  return attribute == inode.extras()->attributes.end() ? nullptr : &attribute->second;
}

// A null `value` removes the attribute.
Status store_value(const Path& path, const std::string& name, const std::string* value) {
  Inode& inode = path.inode();
  InodeExtras& extras = inode.make_extras();
  const auto cost = [&](const std::string* text) {
    return text == nullptr ? 0
                           : (kEntryOverheadBytes + name.size() + text->size()) * kDiskBytesPerByte;
  };
  const u64 total = extras.attribute_bytes - cost(find_value(inode, name)) + cost(value);
  if (total > kAttributeBytesMax * kDiskBytesPerByte) return Errno{ENOSPC};
  if (total > extras.attribute_bytes) {
    TRY(inode.storage().bytes.take(total - extras.attribute_bytes));
  } else {
    inode.storage().bytes.give_back(extras.attribute_bytes - total);
  }
  extras.attribute_bytes = total;
  if (value != nullptr) {
    extras.attributes[name] = *value;
  } else {
    extras.attributes.erase(name);
  }
  inode.mark_changed();
  report_event(*path.dentry, IN_ATTRIB);
  return {};
}

// A size of 0 asks how much room is needed.
Result<size_t> deliver(Task& task, std::string_view bytes, GuestBytes out, size_t size) {
  if (size == 0) return bytes.size();
  if (size < bytes.size()) return Errno{ERANGE};
  TRY(task.memory().write(out.address, bytes.data(), bytes.size()));
  return bytes.size();
}

Status set_attribute(Task& task, const Path& path, GuestString text, GuestBytes in, size_t size,
                     int flags) {
  TRY(path.mount->check_writable());
  if ((flags & ~(XATTR_CREATE | XATTR_REPLACE)) != 0) return Errno{EINVAL};
  const std::string name = TRY(load_name(task, text));
  if (size > XATTR_SIZE_MAX) return Errno{E2BIG};
  std::string value(size, '\0');
  TRY(task.memory().read(in.address, value.data(), size));
  TRY(check_attribute(task, path.inode(), name, W_OK));
  const bool exists = find_value(path.inode(), name) != nullptr;
  if ((flags & (exists ? XATTR_CREATE : XATTR_REPLACE)) != 0) {
    return Errno{exists ? EEXIST : ENODATA};
  }
  return store_value(path, name, &value);
}

template <class By>
Status sys_setxattr(Task& task, typename By::Argument file, GuestString name, GuestBytes in,
                    size_t size, int flags) {
  return set_attribute(task, TRY(By::find(task, file)), name, in, size, flags);
}

template <class By>
Result<size_t> sys_getxattr(Task& task, typename By::Argument file, GuestString text,
                            GuestBytes out, size_t size) {
  const Path path = TRY(By::find(task, file));
  const std::string name = TRY(load_name(task, text));
  TRY(check_attribute(task, path.inode(), name, R_OK));
  const std::string* value = find_value(path.inode(), name);
  if (value == nullptr) return Errno{ENODATA};
  return deliver(task, *value, out, size);
}

template <class By>
Result<size_t> sys_listxattr(Task& task, typename By::Argument file, GuestBytes out, size_t size) {
  const Path path = TRY(By::find(task, file));
  std::string names;
  if (const InodeExtras* extras = path.inode().extras()) {
    for (const auto& [name, value] : extras->attributes) {
      if (name.starts_with("trusted.") && !task.credentials.can(CAP_SYS_ADMIN)) continue;
      names.append(name).push_back('\0');
    }
  }
  return deliver(task, names, out, size);
}

template <class By>
Status sys_removexattr(Task& task, typename By::Argument file, GuestString text) {
  const Path path = TRY(By::find(task, file));
  TRY(path.mount->check_writable());
  const std::string name = TRY(load_name(task, text));
  TRY(check_attribute(task, path.inode(), name, W_OK));
  if (find_value(path.inode(), name) == nullptr) return Errno{ENODATA};
  return store_value(path, name, nullptr);
}

constexpr Syscall kCalls[] = {
    row<sys_setxattr<ByPath>>(SYS_setxattr, "No ACLs"),
    row<sys_setxattr<ByLink>>(SYS_lsetxattr, "No ACLs"),
    row<sys_setxattr<ByDescriptor>>(SYS_fsetxattr, "No ACLs"),
    row<sys_getxattr<ByPath>>(SYS_getxattr),
    row<sys_getxattr<ByLink>>(SYS_lgetxattr),
    row<sys_getxattr<ByDescriptor>>(SYS_fgetxattr),
    row<sys_listxattr<ByPath>>(SYS_listxattr),
    row<sys_listxattr<ByLink>>(SYS_llistxattr),
    row<sys_listxattr<ByDescriptor>>(SYS_flistxattr),
    row<sys_removexattr<ByPath>>(SYS_removexattr),
    row<sys_removexattr<ByLink>>(SYS_lremovexattr),
    row<sys_removexattr<ByDescriptor>>(SYS_fremovexattr),
};

}  // namespace

SyscallFamily xattr_calls() { return kCalls; }

}  // namespace norn::kernel
