#include "kernel/fs/open.h"

#include <fmt/core.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "kernel/fs/inotify.h"
#include "kernel/fs/mount.h"
#include "kernel/fs/names.h"
#include "kernel/fs/regular_file.h"
#include "kernel/fs/services.h"
#include "kernel/task/task.h"

namespace norn::kernel {
namespace {

// These act once, and are no part of the open file.
constexpr int kOneTimeFlags = O_CREAT | O_EXCL | O_NOCTTY | O_TRUNC | O_CLOEXEC;
constexpr int kTemporary = O_TMPFILE & ~O_DIRECTORY;

struct Found {
  Path path;
  bool created = false;
};

int access_needed(int flags) {
  const int mode = flags & O_ACCMODE;
  return (mode != O_WRONLY ? R_OK : 0) | (mode != O_RDONLY || (flags & O_TRUNC) != 0 ? W_OK : 0);
}

Result<Found> find_or_create(Task& task, Fd directory, std::string_view text,
                             const OpenRequest& request) {
  PathWalk walk(task, request.restrictions);
  Parent parent = TRY(walk.resolve_parent(directory, text));
  std::string link_text;
  for (;;) {
    if (parent.is_ordinary() && parent.trailing_slash) return Errno{EISDIR};
    Result<Path> found = walk.step(parent.directory, parent.name);
    if (found.is(ENOENT)) {
      return Found{TRY(create_node(task, parent, {S_IFREG | (request.mode & ALLPERMS)})), true};
    }
    Path path = TRY(std::move(found));
    if ((request.flags & O_EXCL) != 0) return Errno{EEXIST};
    if (!path.inode().is_link() || (request.flags & O_NOFOLLOW) != 0) return Found{path};
    link_text = TRY(walk.enter_link(path));
    if (link_text.empty()) return Found{path};
    parent = TRY(walk.walk_to_parent(parent.directory, link_text));
  }
}

Result<Found> create_temporary(Task& task, const Path& directory, const OpenRequest& request) {
  TRY(directory.mount->check_writable());
  TRY(directory.inode().check_access(task.credentials, W_OK | X_OK));
  if (!directory.inode().file_system.type.stores_files) return Errno{EOPNOTSUPP};
  const InodePtr inode =
      TRY(make_inode(task, directory.inode(), {S_IFREG | (request.mode & ALLPERMS)}));
  inode->links = 0;
  inode->may_be_named = (request.flags & O_EXCL) == 0;
  auto entry = std::make_shared<Dentry>(directory.dentry, fmt::format("#{}", inode->number), inode);
  entry->deleted = true;
  return Found{{directory.mount, std::move(entry)}, true};
}

Result<Found> find(Task& task, Fd directory, std::string_view text, const OpenRequest& request) {
  if ((request.flags & O_CREAT) != 0) return find_or_create(task, directory, text, request);
  const int at_flags = (request.flags & O_NOFOLLOW) != 0 ? AT_SYMLINK_NOFOLLOW : 0;
  Path path = TRY(PathWalk(task, request.restrictions).resolve(directory, text, at_flags));
  if ((request.flags & O_DIRECTORY) != 0 && !path.inode().is_directory()) return Errno{ENOTDIR};
  if ((request.flags & kTemporary) != 0) return create_temporary(task, path, request);
  return Found{std::move(path)};
}

Status check_may_open(const Task& task, const Path& path, int flags) {
  const Inode& inode = path.inode();
  const int access = access_needed(flags);
  if (inode.is_link()) return Errno{ELOOP};
  if (inode.is_directory() && ((access & W_OK) != 0 || (flags & O_CREAT) != 0)) {
    return Errno{EISDIR};
  }
  if (inode.is_regular() && (access & W_OK) != 0) TRY(path.mount->check_writable());
  TRY(inode.check_access(task.credentials, access));
  if ((flags & O_NOATIME) != 0 && !inode.is_controlled_by(task.credentials)) return Errno{EPERM};
  return {};
}

Status check_flags(int flags) {
  if ((flags & O_CREAT) != 0 && (flags & O_DIRECTORY) != 0) return Errno{EINVAL};
  if ((flags & kTemporary) == 0) return {};
  return (flags & O_DIRECTORY) == 0 || (flags & O_ACCMODE) == O_RDONLY ? Errno{EINVAL} : Status{};
}

}  // namespace

Result<FilePtr> open_file(Task& task, Fd directory, std::string_view text, OpenRequest request) {
  int& flags = request.flags;
  flags = (flags & O_PATH) != 0 ? flags & (O_PATH | O_DIRECTORY | O_NOFOLLOW) : flags | kLargeFile;
  TRY(check_flags(flags));
  if (task.fs().root.inode().storage().open_files >= Storage::kOpenFilesMax) return Errno{ENFILE};
  const auto [path, created] = TRY(find(task, directory, text, request));
  if ((flags & O_PATH) != 0) return std::make_shared<NodeFile>(path, flags);
  if (!created) TRY(check_may_open(task, path, flags));

  // A terminal needs to know of O_NOCTTY.
  FilePtr file = TRY(path.inode().open(task, path, flags & (~kOneTimeFlags | O_NOCTTY)));
  file->flags &= ~kOneTimeFlags;
  report_event(*path.dentry, IN_OPEN);
  if ((flags & O_TRUNC) != 0 && !created && path.inode().is_regular()) {
    TRY(path.inode().resize(task, 0));
    report_event(*path.dentry, IN_MODIFY);
  }
  return file;
}

Result<FilePtr> create_memory_file(Task& task, std::string_view label, bool allow_sealing) {
  Mount& mount = task.fs().mounts->unlisted();
  if (!mount.file_system->storage.nodes.take(1).ok()) return Errno{ENOMEM};
  const Ownership ownership{S_IFREG | 0777, task.credentials.uid.fs, task.credentials.gid.fs};
  const auto inode = std::make_shared<RegularInode>(*mount.file_system, ownership);
  inode->nodes_taken = 1;
  inode->links = 0;
  if (allow_sealing) inode->allow_sealing();
  auto entry = std::make_shared<Dentry>(nullptr, fmt::format("/memfd:{}", label), inode);
  entry->deleted = true;
  // Linux does not count this file as a writer, so it can be executed while open.
  return std::make_shared<RegularFile>(Path{&mount, std::move(entry)}, O_RDWR | kLargeFile,
                                       RegularFile::Use::kOther);
}

Result<FilePtr> open_executable(Task& task, Fd directory, std::string_view path, int at_flags) {
  const Path place = TRY(PathWalk(task).resolve(directory, path, at_flags));
  if (place.inode().is_link()) return Errno{ELOOP};
  RegularInode* inode = as_regular(place.inode());
  if (inode == nullptr || place.mount->has(ST_NOEXEC)) return Errno{EACCES};
  TRY(inode->check_access(task.credentials, X_OK));
  if (inode->writers > 0) return Errno{ETXTBSY};
  TRY(inode->load());
  report_event(*place.dentry, IN_OPEN);
  return std::make_shared<RegularFile>(place, O_RDONLY | kLargeFile, RegularFile::Use::kExecute);
}

}  // namespace norn::kernel
