#include "kernel/fs/devices.h"

#include <linux/random.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>

#include "kernel/fs/memory_directory.h"
#include "kernel/fs/mount.h"
#include "kernel/fs/pty.h"
#include "kernel/fs/special_inodes.h"
#include "kernel/kernel.h"
#include "kernel/task/task.h"
#include "machine/machine.h"

namespace norn::kernel {
namespace {

// As Linux encodes the numbers below 256.
constexpr u64 device(u64 major, u64 minor) { return major << 8 | minor; }

constexpr u64 kNull = device(1, 3);
constexpr u64 kZero = device(1, 5);
constexpr u64 kFull = device(1, 7);
constexpr u64 kRandom = device(1, 8);
constexpr u64 kUrandom = device(1, 9);
constexpr u64 kTty = device(5, 0);
constexpr u64 kPtmx = device(5, 2);

constexpr std::pair<std::string_view, u64> kNodes[] = {
    {"null", kNull},       {"zero", kZero}, {"full", kFull}, {"random", kRandom},
    {"urandom", kUrandom}, {"tty", kTty},   {"ptmx", kPtmx},
};

constexpr std::pair<std::string_view, std::string_view> kLinks[] = {
    {"fd", "/proc/self/fd"},
    {"stdin", "/proc/self/fd/0"},
    {"stdout", "/proc/self/fd/1"},
    {"stderr", "/proc/self/fd/2"},
};

// Any of the devices of major 1.
class MemoryDevice final : public NodeFile {
 public:
  MemoryDevice(const Path& place, int flags, u64 device)
      : NodeFile(place, flags), device_(device) {}

  Result<size_t> read(Task& task, IoBuffer& out, const IoOptions& /*options*/) override {
    return device_ == kNull ? 0 : fill_buffer(task, out, is_random());
  }

  Result<size_t> write(Task& /*task*/, IoBuffer& in, const IoOptions& /*options*/) override {
    if (device_ == kFull) return Errno{ENOSPC};
    return in.remaining();
  }

  bool seekable() const override { return true; }
  Result<i64> seek(Task& /*task*/, i64 /*offset*/, int /*whence*/) override { return 0; }

  Result<long> ioctl(Task& task, u32 request, u64 argument) override {
    if (!is_random()) return Errno{ENOTTY};
    if (request != RNDGETENTCNT) return Errno{EINVAL};
    constexpr int kPoolBits = 256;
    TRY(task.memory().store(GuestPtr<int>{argument}, kPoolBits));
    return 0;
  }

  Result<Backing> backing(Task& task, bool shared, int /*protection*/) override {
    if (device_ != kZero) return Errno{ENODEV};
    Backing backing{.may_write = writable(), .name = link_name(task)};
    // The length of the mapping is not known here, and holes cost nothing.
    if (shared)
      backing.blob = std::make_shared<Blob>(task.kernel().machine, machine::kBlobBytesMax);
    return backing;
  }

 private:
  bool is_random() const { return device_ == kRandom || device_ == kUrandom; }

  u64 device_;
};

}  // namespace

Result<size_t> fill_buffer(Task& task, IoBuffer& out, bool random) {
  size_t done = 0;
  u8 page[kPageSize] = {};
  while (out.remaining() > 0) {
    const size_t wanted = std::min(sizeof page, out.remaining());
    if (random) task.fill_random(page, wanted);
    const size_t copied = out.put({page, wanted}).value_or(0);
    done += copied;
    if (copied < wanted) return partial(done, Errno{EFAULT});
  }
  return done;
}

void populate_devices(const DentryPtr& directory) {
  FileSystem& file_system = directory->inode->file_system;
  for (const auto& [name, number] : kNodes) {
    add_entry(directory, name,
              std::make_shared<DeviceInode>(file_system, Ownership{S_IFCHR | 0666}, number));
  }
  for (const auto& [name, target] : kLinks) {
    add_entry(directory, name, std::make_shared<StoredLink>(file_system, target));
  }
}

Result<FilePtr> open_character_device(Task& task, u64 device, const Path& path, int flags) {
  switch (device) {
    case kNull:
    case kZero:
    case kFull:
    case kRandom:
    case kUrandom:
      return std::make_shared<MemoryDevice>(path, flags, device);
    case kTty:
      return open_controlling_terminal(task, path, flags);
    case kPtmx:
      return task.fs().mounts->ptys->open_master(task, path, flags);
    default:
      if (major(device) != PtyTable::kSlaveMajor) return Errno{ENXIO};
      return task.fs().mounts->ptys->open_slave(task, minor(device), path, flags);
  }
}

}  // namespace norn::kernel
