#include "kernel/fs/storage.h"

#include <sys/sysmacros.h>

#include "kernel/fs/directory.h"
#include "kernel/kernel.h"

namespace norn::kernel {

Storage::Storage(Kernel& kernel) : kernel(kernel), bytes(page_down(kernel.hardware.memory_bytes)) {}

FileSystem::FileSystem(Storage& storage, const FileSystemType& type, FileSource* image)
    : storage(storage), type(type), image(image), device(makedev(0, ++storage.last_device_minor)) {}

// Directories and their entries own each other, so the tree has to be taken apart.
FileSystem::~FileSystem() {
  std::vector<DentryPtr> pending{std::move(root)};
  while (!pending.empty()) {
    const DentryPtr dentry = std::move(pending.back());
    pending.pop_back();
    if (dentry && dentry->inode->is_directory()) as_directory(*dentry->inode).dismantle(pending);
  }
}

void FileSystem::set_root(InodePtr inode) {
  root = std::make_shared<Dentry>(nullptr, "", std::move(inode));
}

}  // namespace norn::kernel
