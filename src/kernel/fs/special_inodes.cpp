#include "kernel/fs/special_inodes.h"

#include "kernel/fs/devices.h"
#include "kernel/fs/mount.h"
#include "kernel/ipc/services.h"
#include "kernel/task/task.h"

namespace norn::kernel {
namespace {

class StandIn final : public Inode {
 public:
  StandIn(FileSystem& file_system, const struct stat& original, std::weak_ptr<File> file)
      : Inode(file_system, original.st_ino, {original.st_mode, original.st_uid, original.st_gid}),
        original_(original),
        file_(std::move(file)) {
    accessed = original.st_atim;
    modified = original.st_mtim;
    changed = original.st_ctim;
  }

  Result<FilePtr> open(Task& task, const Path& /*path*/, int flags) override {
    const FilePtr file = file_.lock();
    if (!file) return Errno{ENXIO};
    return file->reopen(task, flags);
  }
  u64 device() const override { return original_.st_dev; }
  u64 device_number() const override { return original_.st_rdev; }

 private:
  struct stat original_;
  std::weak_ptr<File> file_;
};

}  // namespace

Result<FilePtr> FifoInode::open(Task& task, const Path& path, int flags) {
  FilePtr file = TRY(open_fifo(task, pipe_, std::make_shared<NodeFile>(path, O_PATH), flags));
  file->path = path;
  return file;
}

Result<FilePtr> DeviceInode::open(Task& task, const Path& path, int flags) {
  if (path.mount->has(ST_NODEV)) return Errno{EACCES};
  if (S_ISBLK(mode)) return Errno{ENXIO};
  return open_character_device(task, device_, path, flags);
}

const Path& place_of(Task& task, File& file) {
  if (file.path) return file.path;
  Mount& mount = task.fs().mounts->unlisted();
  auto inode = std::make_shared<StandIn>(*mount.file_system, file.stat(task).value_or({}),
                                         file.weak_from_this());
  file.path = {&mount, std::make_shared<Dentry>(nullptr, file.link_name(task), std::move(inode))};
  return file.path;
}

}  // namespace norn::kernel
