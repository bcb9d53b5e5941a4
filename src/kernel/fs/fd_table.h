#pragma once

#include <vector>

#include "kernel/fs/file.h"

namespace norn::kernel {

// A set of descriptors. It is also what owns POSIX record locks.
class FdTable : Pinned {
 public:
  // fs.nr_open: no RLIMIT_NOFILE reaches past it.
  static constexpr u32 kDescriptorsMax = 1 << 20;

  ~FdTable();

  // EBADF for a closed or O_PATH descriptor. Keep the pointer for as long as the call may sleep.
  Result<FilePtr> find(Fd fd) const;
  // Accepts O_PATH too.
  Result<FilePtr> find_any(Fd fd) const;
  // The lowest free number from `lowest` on, within the task's RLIMIT_NOFILE.
  Result<Fd> add(Task& task, FilePtr file, bool close_on_exec, int lowest = 0);
  // What `add` would choose.
  Result<Fd> lowest_free(const Task& task, int lowest = 0) const;
  // Closes whatever had that number.
  void put(Fd fd, FilePtr file, bool close_on_exec);
  Status close(Fd fd);

  // These take an open descriptor.
  bool closes_on_exec(Fd fd) const { return entries_[static_cast<u32>(fd)].close_on_exec; }
  void set_close_on_exec(Fd fd, bool on) { entries_[static_cast<u32>(fd)].close_on_exec = on; }

  // The first open descriptor from `lowest` on.
  std::optional<Fd> next_open(u64 lowest) const;
  // Every open descriptor is below this.
  size_t size() const { return entries_.size(); }
  // The number of descriptors that the task may have.
  static u32 limit(const Task& task);

  std::shared_ptr<FdTable> copy() const;
  void close_for_exec();

 private:
  struct Entry {
    FilePtr file;
    bool close_on_exec = false;
  };

  u64 next_with(bool open, u64 lowest) const;

  std::vector<Entry> entries_;
  std::vector<u64> open_bits_;
};

}  // namespace norn::kernel
