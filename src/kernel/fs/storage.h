#pragma once

#include <string_view>
#include <vector>

#include "base/result.h"
#include "kernel/fs/path.h"

namespace norn::kernel {

class FileSource;
class Kernel;
struct LockWait;

// A bounded resource of the simulated disk.
class Quota {
 public:
  explicit Quota(u64 total) : total_(total) {}

  u64 total() const { return total_; }
  u64 free() const { return total_ - used_; }
  Status take(u64 amount) {
    if (amount > free()) return Errno{ENOSPC};
    used_ += amount;
    return {};
  }
  void give_back(u64 amount) { used_ -= amount; }

 private:
  u64 total_;
  u64 used_ = 0;
};

// What all file systems of a kernel share.
struct Storage : Pinned {
  // What a node costs the state heap, roughly. A guest can fill 256 MiB of it with them.
  static constexpr u64 kNodeBytes = 512;
  static constexpr u64 kNodesMax = 256 * kMiB / kNodeBytes;
  // fs.file-max, for files opened by name. Past it, ENFILE.
  static constexpr u64 kOpenFilesMax = 1 << 20;

  explicit Storage(Kernel& kernel);

  Kernel& kernel;
  Quota bytes;             // What guests have written or allocated.
  Quota nodes{kNodesMax};  // The inodes and further hard links that they have made.
  u32 last_device_minor = 20;
  u32 last_rename_cookie = 0;
  u64 open_files = 0;
  u64 lock_count = 0;
  u64 watch_count = 0;
  std::vector<const LockWait*> lock_waits;
};

struct FileSystemType {
  std::string_view name;
  long magic = 0;
  bool stores_files = false;  // Guests can create and remove names, and that takes up space.
};

inline constexpr FileSystemType kOverlayFs{"overlay", 0x794c'7630, true};
inline constexpr FileSystemType kTmpFs{"tmpfs", 0x0102'1994, true};
inline constexpr FileSystemType kProcFs{"proc", 0x9fa0};
inline constexpr FileSystemType kSysFs{"sysfs", 0x6265'6572};
inline constexpr FileSystemType kCgroupFs{"cgroup2", 0x6367'7270};
inline constexpr FileSystemType kDevPtsFs{"devpts", 0x1cd1};

// A tree of inodes with a device number of its own.
struct FileSystem : Pinned {
  FileSystem(Storage& storage, const FileSystemType& type, FileSource* image = nullptr);
  ~FileSystem();

  void set_root(InodePtr inode);

  Storage& storage;
  const FileSystemType& type;
  FileSource* const image;  // What lies under the writable layer, if anything.
  const u64 device;
  DentryPtr root;
};

}  // namespace norn::kernel
