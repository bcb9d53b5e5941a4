#include "kernel/ipc/shared_memory.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include "kernel/ipc/namespace.h"
#include "kernel/kernel.h"
#include "kernel/mm/address_space.h"

namespace norn::kernel {
namespace {

constexpr u64 kSegmentBytes = 512;
constexpr std::string_view kNamePrefix = "/SYSV";
// The device of the kernel's own tmpfs.
constexpr u64 kSharedMemoryDevice = 1;

}  // namespace

// Dies with the last mapping that came of one shmat.
class SharedSegment::Attachment : Pinned {
 public:
  Attachment(Task& task, std::shared_ptr<SharedSegment> segment)
      : clock_(task.clock()), ipc_(task.container().ipc), segment_(std::move(segment)) {}

  ~Attachment() {
    segment_->detach_time_ = clock_.realtime() / kSecond;
    std::erase_if(segment_->attachments_, [](const auto& backing) { return backing.expired(); });
    if (segment_->attachments_.empty() && (segment_->permissions.mode & SHM_DEST) != 0) {
      ipc_->segments.remove(*segment_);
    }
  }

 private:
  const Clock& clock_;
  std::shared_ptr<IpcNamespace> ipc_;
  std::shared_ptr<SharedSegment> segment_;
};

Result<std::shared_ptr<SharedSegment>> SharedSegment::create(Task& task, u64 size, int flags) {
  if (size == 0 || size > machine::kBlobBytesMax) return Errno{EINVAL};
  // No huge pages are reserved.
  if ((flags & SHM_HUGETLB) != 0) return Errno{ENOMEM};
  if (size > task.kernel().hardware.memory_bytes && (flags & SHM_NORESERVE) == 0) {
    return Errno{ENOMEM};
  }
  return std::make_shared<SharedSegment>(
      task, TRY(Charge::take(task.kernel(), kSegmentBytes, ENOMEM)), size);
}

SharedSegment::SharedSegment(Task& creator, Charge charge, u64 size)
    : SysvObject(std::move(charge)),
      size_(size),
      blob_(std::make_shared<Blob>(creator.kernel().machine, page_up(size))),
      creator_(creator.process().pid) {}

u64 SharedSegment::attachment_count() const {
  u64 count = 0;
  for (const auto& backing : attachments_) count += backing.use_count();
  return count;
}

shmid_ds SharedSegment::status() const {
  return {permissions, size_,    attach_time_, detach_time_,
          change_time, creator_, last_user_,   attachment_count()};
}

Result<u64> SharedSegment::attach(Task& task, u64 address, int flags) {
  if ((flags & SHM_RND) != 0) address = page_down(address);
  const bool replaces = (flags & SHM_REMAP) != 0;
  if (address % kPageSize != 0 || (address == 0 && replaces) ||
      address + page_up(size_) < address) {
    return Errno{EINVAL};
  }
  const bool writes = (flags & SHM_RDONLY) == 0;
  const bool executes = (flags & SHM_EXEC) != 0;
  TRY(check_access(task, kRead | (writes ? kWrite : 0) | (executes ? kExecute : 0)));

  auto backing = std::make_shared<const Backing>(Backing{
      .blob = blob_,
      .may_write = writes,
      .name = fmt::format("{}{:08x} (deleted)", kNamePrefix, static_cast<u32>(permissions.__key)),
      .device = kSharedMemoryDevice,
      .inode = static_cast<u64>(id),
      .owner = std::make_shared<Attachment>(task, shared_from_this())});
  attachments_.emplace_back(backing);
  using enum AddressSpace::Placement;
  const AddressSpace::Placement fixed = replaces ? kReplace : kNoReplace;
  const Result<u64> mapped = task.space().map(
      {.range = {address, address + page_up(size_)},
       .protection = PROT_READ | (writes ? PROT_WRITE : 0) | (executes ? PROT_EXEC : 0),
       .shared = true,
       .backing = std::move(backing)},
      address == 0 ? kHint : fixed);
  if (mapped.is(EEXIST)) return Errno{EINVAL};
  attach_time_ = wall_seconds(task);
  last_user_ = task.process().pid;
  return mapped;
}

Status SharedSegment::detach(Task& task, u64 address) {
  if (address % kPageSize != 0) return Errno{EINVAL};
  // Parts of the attachment, its first page among them, may have been unmapped or replaced.
  const AddressSpace::Mappings& mappings = task.space().mappings();
  std::shared_ptr<const Backing> backing;
  std::vector<Range> pieces;
  for (auto entry = mappings.upper_bound(address); entry != mappings.end(); ++entry) {
    const Mapping& mapping = entry->second;
    if (!mapping.backing || mapping.range.start - mapping.offset != address) continue;
    if (!backing && mapping.backing->device == kSharedMemoryDevice &&
        mapping.backing->name.starts_with(kNamePrefix)) {
      backing = mapping.backing;
    }
    if (mapping.backing == backing) pieces.push_back(mapping.range);
  }
  if (!backing) return Errno{EINVAL};
  const auto segment = TRY(ipc_of(task).segments.find(static_cast<int>(backing->inode)));
  for (const Range piece : pieces) task.space().unmap(piece);
  segment->detach_time_ = wall_seconds(task);
  segment->last_user_ = task.process().pid;
  return {};
}

void SharedSegment::doom(Task& task) {
  permissions.mode |= SHM_DEST;
  ipc_of(task).segments.forget_key(*this);
  if (attachments_.empty()) ipc_of(task).segments.remove(*this);
}

}  // namespace norn::kernel
