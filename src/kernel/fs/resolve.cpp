#include "kernel/fs/resolve.h"

#include <linux/openat2.h>
#include <unistd.h>

#include <climits>

#include "kernel/fs/directory.h"
#include "kernel/fs/fd_table.h"
#include "kernel/fs/mount.h"
#include "kernel/fs/special_inodes.h"
#include "kernel/task/task.h"

namespace norn::kernel {
namespace {

constexpr u32 kLinksMax = 40;  // Linux's MAXSYMLINKS.
constexpr u64 kScoped = RESOLVE_BENEATH | RESOLVE_IN_ROOT;

void skip_slashes(std::string_view& text) {
  while (text.starts_with('/')) text.remove_prefix(1);
}

}  // namespace

PathWalk::PathWalk(Task& task, u64 restrictions)
    : task_(task), credentials_(task.credentials), restrictions_(restrictions) {}

PathWalk::PathWalk(Task& task, const Credentials& credentials)
    : task_(task), credentials_(credentials) {}

const Path& PathWalk::root() const { return scope_ ? scope_ : task_.fs().root; }

Status PathWalk::check_crossing(const Path& from, const Path& to) const {
  return restricts(RESOLVE_NO_XDEV) && from.mount != to.mount ? Errno{EXDEV} : Status{};
}

Result<Path> PathWalk::start_at(Fd directory, std::string_view text) {
  if (text.starts_with('/') && !restricts(RESOLVE_IN_ROOT)) return root();
  Path start = directory == kWorkingDirectory
                   ? task_.fs().working_directory
                   : place_of(task_, *TRY(task_.files().find_any(directory)));
  if (restricts(kScoped)) scope_ = start;
  return start;
}

Result<Path> PathWalk::step_up(Path path) const {
  if (path == root() && restricts(RESOLVE_BENEATH)) return Errno{EXDEV};
  const Path from = path;
  while (path != root() && path.dentry == path.mount->root) {
    if (!path.mount->point) return from;
    path = path.mount->point;
  }
  if (path != root() && path.dentry->parent) path.dentry = DentryPtr(path.dentry->parent);
  enter_mounts(path);
  TRY(check_crossing(from, path));
  return path;
}

Result<Path> PathWalk::step(const Path& directory, std::string_view name) {
  if (name.empty() || name == ".") return directory;
  if (name == "..") return step_up(directory);
  Path path{directory.mount, TRY(find_entry(task_, directory, name))};
  if (path.dentry->mounts > 0) {
    enter_mounts(path);
    TRY(check_crossing(directory, path));
  }
  return path;
}

Result<std::string> PathWalk::enter_link(Path& link) {
  if (++links_followed_ > kLinksMax || restricts(RESOLVE_NO_SYMLINKS)) return Errno{ELOOP};
  Path destination = TRY(as_link(link.inode()).jump(task_));
  if (!destination) {
    std::string text = TRY(as_link(link.inode()).target(task_));
    if (text.empty()) return Errno{ENOENT};
    return text;
  }
  if (restricts(RESOLVE_NO_MAGICLINKS)) return Errno{ELOOP};
  if (restricts(kScoped)) return Errno{EXDEV};
  TRY(check_crossing(link, destination));
  link = std::move(destination);
  return std::string();
}

// NOLINTBEGIN(misc-no-recursion): kLinksMax bounds the depth.
Result<Path> PathWalk::follow_link(const Path& directory, Path link) {
  const std::string text = TRY(enter_link(link));
  if (text.empty()) return link;
  return walk(directory, text, true);
}

Result<Parent> PathWalk::walk_to_parent(Path from, std::string_view text) {
  if (text.starts_with('/')) {
    if (restricts(RESOLVE_BENEATH)) return Errno{EXDEV};
    TRY(check_crossing(from, root()));
    from = root();
    skip_slashes(text);
    if (text.empty()) return Parent{std::move(from), text};
  }
  for (;;) {
    if (!from.inode().is_directory()) return Errno{ENOTDIR};
    TRY(from.inode().check_access(credentials_, X_OK));
    const std::string_view name = text.substr(0, text.find('/'));
    text.remove_prefix(name.size());
    const bool slash = !text.empty();
    skip_slashes(text);
    if (text.empty()) return Parent{std::move(from), name, slash};

    Path next = TRY(step(from, name));
    from = next.inode().is_link() ? TRY(follow_link(from, std::move(next))) : std::move(next);
  }
}

Result<Path> PathWalk::walk(Path from, std::string_view text, bool follow) {
  const Parent parent = TRY(walk_to_parent(std::move(from), text));
  Path path = TRY(step(parent.directory, parent.name));
  if (path.inode().is_link() && (follow || parent.trailing_slash)) {
    path = TRY(follow_link(parent.directory, std::move(path)));
  }
  if (parent.trailing_slash && !path.inode().is_directory()) return Errno{ENOTDIR};
  return path;
}
// NOLINTEND(misc-no-recursion)

Result<Path> PathWalk::resolve(Fd directory, std::string_view text, int at_flags) {
  if (text.empty()) {
    return (at_flags & AT_EMPTY_PATH) != 0 ? start_at(directory, text) : Errno{ENOENT};
  }
  return walk(TRY(start_at(directory, text)), text, (at_flags & AT_SYMLINK_NOFOLLOW) == 0);
}

Result<Parent> PathWalk::resolve_parent(Fd directory, std::string_view text) {
  if (text.empty()) return Errno{ENOENT};
  return walk_to_parent(TRY(start_at(directory, text)), text);
}

Result<std::string> load_path(const Task& task, GuestString text) {
  return task.memory().load_string(text, PATH_MAX);
}

Result<Path> resolve(Task& task, Fd directory, GuestString text, int at_flags) {
  return PathWalk(task).resolve(directory, TRY(load_path(task, text)), at_flags);
}

Result<Path> resolve(Task& task, Fd fd) { return place_of(task, *TRY(task.files().find(fd))); }

Result<DentryPtr> find_entry(Task& task, const Path& directory, std::string_view name) {
  if (name.size() > NAME_MAX) return Errno{ENAMETOOLONG};
  return as_directory(directory.inode()).lookup(task, directory.dentry, name);
}

}  // namespace norn::kernel
