#include "kernel/fs/fd_table.h"

#include <bit>

#include "kernel/fs/locks.h"
#include "kernel/task/task.h"

namespace norn::kernel {
namespace {

constexpr u64 kWordBits = 64;

u64 bit_of(u64 index) { return u64{1} << index % kWordBits; }

}  // namespace

FdTable::~FdTable() {
  for (auto fd = next_open(0); fd; fd = next_open(static_cast<u32>(*fd))) close(*fd).ignore();
}

Result<FilePtr> FdTable::find_any(Fd fd) const {
  const auto index = static_cast<u32>(fd);
  if (index >= entries_.size() || !entries_[index].file) return Errno{EBADF};
  return entries_[index].file;
}

Result<FilePtr> FdTable::find(Fd fd) const {
  Result<FilePtr> file = find_any(fd);
  if (file.ok() && (file.value()->flags & O_PATH) != 0) return Errno{EBADF};
  return file;
}

// Numbers past the bitmap are free; if no open one is left, the answer lies there too.
u64 FdTable::next_with(bool open, u64 lowest) const {
  u64 wanted = ~(bit_of(lowest) - 1);
  for (u64 word = lowest / kWordBits; word < open_bits_.size(); ++word, wanted = ~u64{0}) {
    const u64 bits = (open ? open_bits_[word] : ~open_bits_[word]) & wanted;
    if (bits != 0) return word * kWordBits + std::countr_zero(bits);
  }
  return std::max(lowest, open_bits_.size() * kWordBits);
}

std::optional<Fd> FdTable::next_open(u64 lowest) const {
  const u64 index = next_with(true, lowest);
  if (index >= entries_.size()) return std::nullopt;
  return static_cast<Fd>(index);
}

u32 FdTable::limit(const Task& task) {
  return std::min<u64>(task.process().limit(RLIMIT_NOFILE), kDescriptorsMax);
}

Result<Fd> FdTable::lowest_free(const Task& task, int lowest) const {
  const u64 index = next_with(false, lowest);
  if (index >= limit(task)) return Errno{EMFILE};
  return static_cast<Fd>(index);
}

Result<Fd> FdTable::add(Task& task, FilePtr file, bool close_on_exec, int lowest) {
  const Fd fd = TRY(lowest_free(task, lowest));
  put(fd, std::move(file), close_on_exec);
  return fd;
}

void FdTable::put(Fd fd, FilePtr file, bool close_on_exec) {
  const auto index = static_cast<u32>(fd);
  close(fd).ignore();
  if (index >= entries_.size()) {
    entries_.resize(index + 1);
    open_bits_.resize(index / kWordBits + 1);
  }
  entries_[index] = {std::move(file), close_on_exec};
  open_bits_[index / kWordBits] |= bit_of(index);
}

Status FdTable::close(Fd fd) {
  const FilePtr file = TRY(find_any(fd));
  const auto index = static_cast<u32>(fd);
  entries_[index] = {};
  open_bits_[index / kWordBits] &= ~bit_of(index);
  if (file->path && (file->flags & O_PATH) == 0) release_locks(file->path.inode(), this);
  return {};
}

std::shared_ptr<FdTable> FdTable::copy() const {
  auto table = std::make_shared<FdTable>();
  table->entries_ = entries_;
  table->open_bits_ = open_bits_;
  return table;
}

void FdTable::close_for_exec() {
  for (auto fd = next_open(0); fd; fd = next_open(static_cast<u32>(*fd) + 1)) {
    if (closes_on_exec(*fd)) close(*fd).ignore();
  }
}

}  // namespace norn::kernel
