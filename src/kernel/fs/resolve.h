#pragma once

#include "kernel/fs/inode.h"

namespace norn::kernel {

constexpr Fd kWorkingDirectory{AT_FDCWD};

// A path's last name, and the directory that it is to be found in.
struct Parent {
  // Whether the name is one that can be created or removed.
  bool is_ordinary() const { return !name.empty() && name != "." && name != ".."; }

  Path directory;
  std::string_view name;  // A view of the path's text. Empty if that is only slashes.
  bool trailing_slash = false;
};

// One resolution of a path, with its count of links.
class PathWalk {
 public:
  // `restrictions` are openat2's RESOLVE_ flags.
  explicit PathWalk(Task& task, u64 restrictions = 0);
  PathWalk(Task& task, const Credentials& credentials);

  // `at_flags` may hold AT_EMPTY_PATH and AT_SYMLINK_NOFOLLOW.
  Result<Path> resolve(Fd directory, std::string_view text, int at_flags);
  Result<Parent> resolve_parent(Fd directory, std::string_view text);

  // The steps, for open, which may create the last name behind any number of links.
  Result<Parent> walk_to_parent(Path from, std::string_view text);
  Result<Path> step(const Path& directory, std::string_view name);
  // Returns the text to go on with, or changes `link` to its destination and returns none.
  Result<std::string> enter_link(Path& link);

 private:
  Result<Path> start_at(Fd directory, std::string_view text);
  Result<Path> walk(Path from, std::string_view text, bool follow);
  Result<Path> follow_link(const Path& directory, Path link);
  Result<Path> step_up(Path path) const;
  Status check_crossing(const Path& from, const Path& to) const;
  bool restricts(u64 flags) const { return (restrictions_ & flags) != 0; }
  const Path& root() const;

  Task& task_;
  const Credentials& credentials_;
  u64 restrictions_ = 0;
  Path scope_;  // For RESOLVE_BENEATH and RESOLVE_IN_ROOT.
  u32 links_followed_ = 0;
};

Result<std::string> load_path(const Task& task, GuestString text);
Result<Path> resolve(Task& task, Fd directory, GuestString text, int at_flags = 0);
// The place of an open file, other than one opened with O_PATH.
Result<Path> resolve(Task& task, Fd fd);
// The entry of that name, without following it or entering a mount on it.
Result<DentryPtr> find_entry(Task& task, const Path& directory, std::string_view name);

}  // namespace norn::kernel
