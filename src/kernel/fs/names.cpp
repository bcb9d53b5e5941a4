#include "kernel/fs/names.h"

#include <sys/inotify.h>
#include <unistd.h>

#include <cstdio>

#include "kernel/fs/inotify.h"
#include "kernel/fs/memory_directory.h"
#include "kernel/fs/mount.h"
#include "kernel/fs/regular_inode.h"
#include "kernel/fs/special_inodes.h"
#include "kernel/task/task.h"

namespace norn::kernel {
namespace {

constexpr u32 kHardLinksMax = 65'000;  // As on ext4.

Ownership new_ownership(const Task& task, const Inode& directory, u32 mode) {
  const Credentials& credentials = task.credentials;
  Ownership ownership{mode & ~task.fs().umask, credentials.uid.fs, credentials.gid.fs};
  if ((directory.mode & S_ISGID) == 0) return ownership;
  ownership.gid = directory.gid;
  if (S_ISDIR(mode)) {
    ownership.mode |= S_ISGID;
  } else if ((mode & S_IXGRP) != 0 && !credentials.in_group(directory.gid) &&
             !credentials.can(CAP_FSETID)) {
    ownership.mode &= ~S_ISGID;
  }
  return ownership;
}

InodePtr construct(FileSystem& file_system, Ownership ownership, const NodeRecipe& recipe) {
  switch (recipe.mode & S_IFMT) {
    case S_IFREG:
      return std::make_shared<RegularInode>(file_system, ownership);
    case S_IFDIR:
      return std::make_shared<MemoryDirectory>(file_system, ownership);
    case S_IFLNK:
      return std::make_shared<StoredLink>(file_system, recipe.link_target, ownership.uid,
                                          ownership.gid);
    case S_IFIFO:
      return std::make_shared<FifoInode>(file_system, ownership);
    case S_IFSOCK:
      return std::make_shared<Inode>(file_system, ownership);
    default:
      return std::make_shared<DeviceInode>(file_system, ownership, recipe.device);
  }
}

// Null if there is no such entry.
Result<DentryPtr> find_optional(Task& task, const Parent& parent) {
  Result<DentryPtr> entry = find_entry(task, parent.directory, parent.name);
  return entry.is(ENOENT) ? DentryPtr() : entry;
}

Status check_name_is_free(Task& task, const Parent& parent, bool for_directory) {
  if (!parent.is_ordinary() || TRY(find_optional(task, parent))) return Errno{EEXIST};
  if (parent.trailing_slash && !for_directory) return Errno{ENOENT};
  return parent.directory.mount->check_writable();
}

Status check_may_remove(const Task& task, const Dentry& entry, bool as_directory) {
  const Inode& directory = *entry.parent->inode;
  TRY(directory.check_access(task.credentials, W_OK | X_OK));
  const bool sticks = (directory.mode & S_ISVTX) != 0 && directory.uid != task.credentials.uid.fs &&
                      !entry.inode->is_controlled_by(task.credentials);
  if (sticks) return Errno{EPERM};
  if (as_directory != entry.inode->is_directory()) return Errno{as_directory ? ENOTDIR : EISDIR};
  if (!directory.file_system.type.stores_files) return Errno{EPERM};
  return entry.mounts > 0 ? Errno{EBUSY} : Status{};
}

Status check_is_empty(const Dentry& entry) {
  if (!entry.inode->is_directory() || TRY(memory_directory(entry).is_empty())) return {};
  return Errno{ENOTEMPTY};
}

void delete_entry(Dentry& entry) {
  Inode& inode = *entry.inode;
  memory_directory(*entry.parent).remove(entry);
  entry.deleted = true;
  inode.links = inode.is_directory() ? 0 : inode.links - 1;
  inode.mark_changed();
  if (inode.nodes_taken > 1) {
    --inode.nodes_taken;
    inode.storage().nodes.give_back(1);
  }
  if (!inode.is_directory()) report_self_event(inode, IN_ATTRIB);
}

// The inode may end here, and watchers hear of that before they hear of the name.
void delete_and_report(DentryPtr entry) {
  const DentryPtr directory = entry->parent;
  const std::string name = entry->name;
  const u32 kind = entry->inode->is_directory() ? IN_ISDIR : 0;
  delete_entry(*entry);
  entry.reset();
  report_entry_event(*directory->inode, IN_DELETE | kind, name);
}

// Gives an entry that is in no directory just now its new name.
void arrive(const DentryPtr& entry, const Parent& to) {
  const DentryPtr old_directory = std::exchange(entry->parent, to.directory.dentry);
  const std::string old_name = std::exchange(entry->name, std::string(to.name));
  memory_directory(*entry->parent).add(entry);
  entry->inode->mark_changed();

  const u32 kind = entry->inode->is_directory() ? IN_ISDIR : 0;
  const u32 cookie = ++entry->inode->storage().last_rename_cookie;
  report_entry_event(*old_directory->inode, IN_MOVED_FROM | kind, old_name, cookie);
  report_entry_event(*entry->parent->inode, IN_MOVED_TO | kind, to.name, cookie);
  report_self_event(*entry->inode, IN_MOVE_SELF);
}

Status check_rename_shape(const Parent& from, const Dentry& source, const Parent& to,
                          const Dentry* target, u32 flags) {
  const bool exchange = (flags & RENAME_EXCHANGE) != 0;
  if (target != nullptr && (flags & RENAME_NOREPLACE) != 0) return Errno{EEXIST};
  if (exchange && target == nullptr) return Errno{ENOENT};
  if (to.trailing_slash && !(exchange ? *target : source).inode->is_directory()) {
    return Errno{ENOTDIR};
  }
  if (from.trailing_slash && !source.inode->is_directory()) return Errno{ENOTDIR};
  if (to.directory.dentry->is_within(source)) return Errno{EINVAL};
  if (target != nullptr && from.directory.dentry->is_within(*target)) {
    return Errno{exchange ? EINVAL : ENOTEMPTY};
  }
  return {};
}

Status check_may_rename(Task& task, const Dentry& source, const Parent& to, const Dentry* target,
                        bool exchange) {
  TRY(check_may_remove(task, source, source.inode->is_directory()));
  if (target == nullptr) {
    TRY(check_may_create(task, to.directory));
  } else {
    TRY(check_may_remove(task, *target, (exchange ? *target : source).inode->is_directory()));
  }
  // A directory that changes its parent has its ".." rewritten.
  for (const Dentry* moved : {&source, exchange ? target : nullptr}) {
    if (moved != nullptr && moved->inode->is_directory() && source.parent != to.directory.dentry) {
      TRY(moved->inode->check_access(task.credentials, W_OK));
    }
  }
  return target != nullptr && !exchange ? check_is_empty(*target) : Status{};
}

}  // namespace

Result<InodePtr> make_inode(Task& task, const Inode& directory, const NodeRecipe& recipe) {
  const u32 nodes = 1 + recipe.link_target.size() / Storage::kNodeBytes;
  TRY(directory.storage().nodes.take(nodes));
  InodePtr inode =
      construct(directory.file_system, new_ownership(task, directory, recipe.mode), recipe);
  inode->nodes_taken = nodes;
  return inode;
}

Status check_may_create(const Task& task, const Path& directory) {
  const FileSystemType& type = directory.inode().file_system.type;
  if (directory.dentry->deleted || &type == &kProcFs) return Errno{ENOENT};
  TRY(directory.inode().check_access(task.credentials, W_OK | X_OK));
  return type.stores_files ? Status{} : Errno{EPERM};
}

Result<Path> create_node(Task& task, const Parent& parent, const NodeRecipe& recipe) {
  TRY(check_name_is_free(task, parent, S_ISDIR(recipe.mode)));
  TRY(check_may_create(task, parent.directory));
  const bool is_device = S_ISBLK(recipe.mode) || (S_ISCHR(recipe.mode) && recipe.device != 0);
  if (is_device && !task.credentials.can(CAP_MKNOD)) return Errno{EPERM};

  Inode& directory = parent.directory.inode();
  InodePtr inode = TRY(make_inode(task, directory, recipe));
  DentryPtr entry = add_entry(parent.directory.dentry, parent.name, std::move(inode));
  report_entry_event(directory, IN_CREATE | (S_ISDIR(recipe.mode) ? IN_ISDIR : 0), parent.name);
  return Path{parent.directory.mount, std::move(entry)};
}

Status create_hard_link(Task& task, const Path& source, const Parent& parent) {
  Inode& inode = source.inode();
  TRY(check_name_is_free(task, parent, false));
  if (source.mount != parent.directory.mount) return Errno{EXDEV};
  TRY(check_may_create(task, parent.directory));
  if (inode.is_directory()) return Errno{EPERM};
  if (inode.links == 0 && !inode.may_be_named) return Errno{ENOENT};
  if (inode.links >= kHardLinksMax) return Errno{EMLINK};
  TRY(inode.storage().nodes.take(1));

  ++inode.nodes_taken;
  ++inode.links;
  inode.may_be_named = false;
  inode.mark_changed();
  add_entry(parent.directory.dentry, parent.name, source.dentry->inode);
  report_self_event(inode, IN_ATTRIB);
  report_entry_event(parent.directory.inode(), IN_CREATE, parent.name);
  return {};
}

Status remove_file(Task& task, const Parent& parent) {
  if (!parent.is_ordinary()) return Errno{EISDIR};
  TRY(parent.directory.mount->check_writable());
  DentryPtr entry = TRY(find_entry(task, parent.directory, parent.name));
  if (parent.trailing_slash) return Errno{entry->inode->is_directory() ? EISDIR : ENOTDIR};
  TRY(check_may_remove(task, *entry, false));
  delete_and_report(std::move(entry));
  return {};
}

Status remove_directory(Task& task, const Parent& parent) {
  if (parent.name == "..") return Errno{ENOTEMPTY};
  if (!parent.is_ordinary()) return Errno{parent.name == "." ? EINVAL : EBUSY};
  TRY(parent.directory.mount->check_writable());
  DentryPtr entry = TRY(find_entry(task, parent.directory, parent.name));
  TRY(check_may_remove(task, *entry, true));
  TRY(check_is_empty(*entry));
  delete_and_report(std::move(entry));
  return {};
}

Status rename_node(Task& task, const Parent& from, const Parent& to, u32 flags) {
  if (from.directory.mount != to.directory.mount) return Errno{EXDEV};
  if (!from.is_ordinary()) return Errno{EBUSY};
  if (!to.is_ordinary()) return Errno{(flags & RENAME_NOREPLACE) != 0 ? EEXIST : EBUSY};
  TRY(from.directory.mount->check_writable());
  const DentryPtr source = TRY(find_entry(task, from.directory, from.name));
  const DentryPtr target = TRY(find_optional(task, to));
  TRY(check_rename_shape(from, *source, to, target.get(), flags));
  if (target && target->inode == source->inode) return {};
  const bool exchange = (flags & RENAME_EXCHANGE) != 0;
  TRY(check_may_rename(task, *source, to, target.get(), exchange));

  memory_directory(*source->parent).remove(*source);
  if (exchange) {
    memory_directory(*target->parent).remove(*target);
  } else if (target) {
    delete_entry(*target);
  }
  arrive(source, to);
  if (exchange) arrive(target, from);
  return {};
}

}  // namespace norn::kernel
