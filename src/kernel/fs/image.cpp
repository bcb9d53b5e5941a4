#include "kernel/fs/image.h"

#include "base/hash.h"
#include "kernel/fs/file_source.h"
#include "kernel/fs/memory_directory.h"
#include "kernel/fs/regular_inode.h"
#include "kernel/fs/special_inodes.h"
#include "kernel/time/clock.h"

namespace norn::kernel {
namespace {

// The image keeps no times for directories. They are older than anything a guest makes.
constexpr Nanos kDirectoryTime = Clock::kEpoch - Clock::kUptime;

timespec floor_to_timespec(Nanos time) {
  const timespec split = to_timespec(time);
  return split.tv_nsec < 0 ? timespec{split.tv_sec - 1, split.tv_nsec + kSecond} : split;
}

}  // namespace

// Far above the numbers that the kernel counts out, and exact as a JavaScript number.
u64 image_inode_number(std::string_view image_path) {
  return hash64(image_path) >> 12 | u64{1} << 52;
}

Result<InodePtr> load_image_inode(FileSystem& file_system, std::string image_path) {
  const timeline::HostStat& host = file_system.image->stat(image_path);
  if (host.error != 0) return Errno{host.error};
  const u64 number = image_inode_number(image_path);
  const Ownership ownership{host.mode, host.uid, host.gid};

  InodePtr inode;
  if (S_ISDIR(host.mode)) {
    inode =
        std::make_shared<MemoryDirectory>(file_system, number, ownership, std::move(image_path));
  } else if (S_ISLNK(host.mode)) {
    inode = std::make_shared<StoredLink>(file_system, number, ownership, host.link_target);
  } else {
    inode = std::make_shared<RegularInode>(file_system, number, ownership, std::move(image_path),
                                           host.size);
  }
  inode->born = inode->is_directory() ? kDirectoryTime : host.modified_ns;
  inode->accessed = inode->modified = inode->changed = floor_to_timespec(inode->born);
  return inode;
}

}  // namespace norn::kernel
