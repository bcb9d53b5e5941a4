#include "kernel/fs/mount.h"

#include <algorithm>

namespace norn::kernel {

MountTable::MountTable(Storage& storage) {
  unlisted_.id = 1;
  unlisted_.file_system = std::make_shared<FileSystem>(storage, kTmpFs);
}

// A mount holds an inode of the one below it, so the last must go first.
MountTable::~MountTable() {
  ptys.reset();
  while (!mounts_.empty()) {
    if (const Path& point = mounts_.back()->point) --point.dentry->mounts;
    mounts_.pop_back();
  }
}

Mount& MountTable::attach(const Path& point, std::shared_ptr<FileSystem> file_system, u64 flags,
                          DentryPtr root) {
  Mount& mount = *mounts_.emplace_back(std::make_unique<Mount>());
  mount.id = unlisted_.id + mounts_.size();
  mount.flags = flags;
  mount.root = root ? std::move(root) : file_system->root;
  mount.file_system = std::move(file_system);
  mount.point = point;
  if (point) {
    point.mount->children.push_back(&mount);
    ++point.dentry->mounts;
  }
  return mount;
}

void enter_mounts(Path& path) {
  while (path.dentry->mounts > 0) {
    const auto& children = path.mount->children;
    const auto child = std::ranges::find_if(
        children, [&](const Mount* mount) { return mount->point.dentry == path.dentry; });
    if (child == children.end()) return;
    path = (*child)->top();
  }
}

}  // namespace norn::kernel
