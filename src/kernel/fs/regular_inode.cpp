#include "kernel/fs/regular_inode.h"

#include <sys/mman.h>

#include "kernel/fs/file_source.h"
#include "kernel/kernel.h"
#include "kernel/signal/send.h"
#include "kernel/task/task.h"
#include "machine/machine.h"

namespace norn::kernel {
namespace {

// Data passes through a buffer on the fiber's stack, whose pages a snapshot has to store.
constexpr size_t kChunkBytes = 32 * kKiB;

constexpr u32 kWriteSeals = F_SEAL_WRITE | F_SEAL_FUTURE_WRITE;
constexpr u32 kAllSeals = F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | kWriteSeals;

// EFBIG if the task may not make a file as long as `size`.
Status check_size_limits(Task& task, u64 size) {
  if (size > task.process().limit(RLIMIT_FSIZE)) {
    send_signal(task, make_signal_info(SIGXFSZ, SI_USER, task));
    return Errno{EFBIG};
  }
  return size > machine::kBlobBytesMax ? Errno{EFBIG} : Status{};
}

}  // namespace

RegularInode::RegularInode(FileSystem& file_system, Ownership ownership)
    : Inode(file_system, ownership) {}

RegularInode::RegularInode(FileSystem& file_system, u64 number, Ownership ownership,
                           std::string image_path, u64 size)
    : Inode(file_system, number, ownership),
      image_path_(std::move(image_path)),
      image_bytes_(size) {}

RegularInode::RegularInode(FileSystem& file_system, Ownership ownership, std::string_view text)
    : Inode(file_system, ownership),
      blob_(std::make_shared<Blob>(storage().kernel.machine)),
      image_bytes_(text.size()) {
  blob_->write(0, {reinterpret_cast<const u8*>(text.data()), text.size()});
}

RegularInode::~RegularInode() { storage().bytes.give_back(stored_.size()); }

// We do not see which pages a mapping writes, so such a file has no holes to report.
u64 RegularInode::dense_bytes() const {
  return page_up(mapped_for_writing_ ? size() : image_bytes_);
}

u64 RegularInode::allocated_bytes() const {
  return dense_bytes() + stored_.size() - stored_.count_within({0, dense_bytes()});
}

Status RegularInode::load() {
  if (image_path_.empty()) return {};
  const timeline::HostContent& content = file_system.image->content(image_path_);
  if (content.error != 0) return Errno{content.error};
  image_bytes_ = content.size;
  blob_ = std::make_shared<Blob>(storage().kernel.machine, content.size, content.id);
  std::string().swap(image_path_);
  return {};
}

Status RegularInode::make_blob() {
  TRY(load());
  if (!blob_) blob_ = std::make_shared<Blob>(storage().kernel.machine);
  return {};
}

Status RegularInode::reserve(Range range) {
  const Range pages{page_down(range.start), page_up(range.end)};
  const u64 missing = pages.size() - stored_.count_within(pages);
  if (missing == 0) return {};
  TRY(storage().bytes.take(missing));
  stored_.add(pages);
  return {};
}

void RegularInode::release(Range pages) {
  const u64 before = stored_.size();
  stored_.remove(pages);
  storage().bytes.give_back(before - stored_.size());
}

void RegularInode::note_change(const Task& task) {
  mark_modified();
  if (!task.credentials.can(CAP_FSETID)) drop_set_id_bits();
}

Status RegularInode::check_growth(Task& task, u64 new_size) const {
  if (new_size <= size()) return {};
  TRY(check_size_limits(task, new_size));
  return (seals_ & F_SEAL_GROW) != 0 ? Errno{EPERM} : Status{};
}

Result<size_t> RegularInode::read(u64 offset, IoBuffer& out) {
  TRY(load());
  size_t done = 0;
  while (out.remaining() > 0 && offset + done < size()) {
    u8 chunk[kChunkBytes];
    const size_t wanted = std::min(kChunkBytes, out.remaining());
    const size_t count = blob_->read(offset + done, {chunk, wanted});
    const size_t copied = out.put({chunk, count}).value_or(0);
    done += copied;
    if (copied < count) return partial(done, Errno{EFAULT});
  }
  return done;
}

Result<size_t> RegularInode::write(Task& task, u64 offset, IoBuffer& in) {
  if (in.remaining() == 0) return 0;
  TRY(check_size_limits(task, offset + 1));
  const u64 end = std::min(
      {offset + in.remaining(), task.process().limit(RLIMIT_FSIZE), machine::kBlobBytesMax});
  if ((seals_ & kWriteSeals) != 0) return Errno{EPERM};
  TRY(make_blob());
  TRY(check_growth(task, end));
  note_change(task);

  size_t done = 0;
  while (offset + done < end) {
    const u64 start = offset + done;
    // Near the end of the disk, go by the page so as to fill it.
    const u64 step = storage().bytes.free() > 2 * kChunkBytes ? kChunkBytes : kPageSize;
    const size_t wanted = std::min(end, page_down(start) + step) - start;
    u8 chunk[kChunkBytes];
    const size_t count = in.take({chunk, wanted}).value_or(0);
    if (count > 0) {
      if (!reserve({start, start + count}).ok()) return partial(done, Errno{ENOSPC});
      blob_->write(start, {chunk, count});
    }
    done += count;
    if (count < wanted) return partial(done, Errno{EFAULT});
  }
  return done;
}

Status RegularInode::resize(Task& task, u64 new_size) {
  if (executors > 0) return Errno{ETXTBSY};
  if (new_size == 0) {
    image_path_.clear();
  } else {
    TRY(make_blob());
  }
  TRY(check_growth(task, new_size));
  if (new_size < size() && (seals_ & F_SEAL_SHRINK) != 0) return Errno{EPERM};
  if (new_size <= size()) release({page_up(new_size), UINT64_MAX});
  if (blob_ && new_size != size()) blob_->resize(new_size);
  image_bytes_ = std::min(image_bytes_, new_size);
  note_change(task);
  return {};
}

Status RegularInode::allocate(Task& task, Range range, bool keep_size) {
  if (range.end > machine::kBlobBytesMax) return Errno{EFBIG};
  TRY(make_blob());
  if (!keep_size) TRY(check_growth(task, range.end));
  TRY(reserve(range));
  if (!keep_size && range.end > size()) blob_->resize(range.end);
  note_change(task);
  return {};
}

Status RegularInode::punch(Task& task, Range range) {
  if (range.end > machine::kBlobBytesMax) return Errno{EFBIG};
  if ((seals_ & kWriteSeals) != 0) return Errno{EPERM};
  TRY(make_blob());
  if (const Range data = range.intersect({0, size()}); !data.empty()) blob_->zero(data);
  release({page_up(range.start), page_down(range.end)});
  note_change(task);
  return {};
}

Result<Backing> RegularInode::backing(bool shared, int protection, bool opened_for_writing) {
  const bool sealed = (seals_ & kWriteSeals) != 0;
  if (shared && sealed && (protection & PROT_WRITE) != 0) return Errno{EPERM};
  TRY(make_blob());
  const bool may_write = opened_for_writing && !sealed;
  if (shared && may_write) mapped_for_writing_ = true;
  return Backing{
      .blob = blob_, .may_write = may_write, .device = file_system.device, .inode = number};
}

Result<u64> RegularInode::find_data(u64 offset) const {
  if (offset >= size()) return Errno{ENXIO};
  if (offset < dense_bytes()) return offset;
  const std::optional<Range> run = stored_.run_from(offset);
  if (!run || run->start >= size()) return Errno{ENXIO};
  return std::max(offset, run->start);
}

Result<u64> RegularInode::find_hole(u64 offset) const {
  if (offset >= size()) return Errno{ENXIO};
  offset = std::max(offset, dense_bytes());
  const std::optional<Range> run = stored_.run_from(offset);
  return std::min(size(), run && run->contains(offset) ? run->end : offset);
}

Status RegularInode::add_seals(u32 seals) {
  if ((seals & ~kAllSeals) != 0) return Errno{EINVAL};
  if ((seals_ & F_SEAL_SEAL) != 0) return Errno{EPERM};
  const bool forbids_writes = (seals & ~seals_ & F_SEAL_WRITE) != 0;
  if (forbids_writes && blob_ && blob_->writable_mappings() > 0) return Errno{EBUSY};
  seals_ |= seals;
  return {};
}

}  // namespace norn::kernel
