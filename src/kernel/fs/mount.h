#pragma once

#include <sys/statvfs.h>

#include <vector>

#include "kernel/fs/storage.h"

namespace norn::kernel {

class PtyTable;

// A tree, or part of one, attached at a place in a container.
struct Mount : Pinned {
  bool has(u64 flag) const { return (flags & flag) != 0; }
  Status check_writable() const { return has(ST_RDONLY) ? Errno{EROFS} : Status{}; }
  Path top() { return {this, root}; }

  u32 id = 0;
  u64 flags = 0;  // ST_RDONLY, ST_NOSUID, ST_NODEV and ST_NOEXEC.
  std::shared_ptr<FileSystem> file_system;
  DentryPtr root;
  Path point;  // Empty for the first mount of a container.
  std::vector<Mount*> children;
};

// A container's mounts. They last as long as it does.
class MountTable : Pinned {
 public:
  explicit MountTable(Storage& storage);
  ~MountTable();

  // `root` defaults to the whole file system; a bind mount names a part of it.
  Mount& attach(const Path& point, std::shared_ptr<FileSystem> file_system, u64 flags,
                DentryPtr root = nullptr);
  const std::vector<std::unique_ptr<Mount>>& mounts() const { return mounts_; }
  // Holds what has an inode but no place in the tree, such as a memfd.
  Mount& unlisted() { return unlisted_; }

  std::shared_ptr<PtyTable> ptys;

 private:
  Mount unlisted_;
  std::vector<std::unique_ptr<Mount>> mounts_;
};

// Steps onto whatever is mounted at `path`.
void enter_mounts(Path& path);

// Where a task stands in the tree.
class FsContext {
 public:
  std::shared_ptr<MountTable> mounts;
  Path root;
  Path working_directory;
  u32 umask = 022;
};

}  // namespace norn::kernel
