#pragma once

#include <vector>

#include "kernel/fs/file.h"

namespace norn::kernel {

class FdTable {
 public:
  // EBADF for a closed or O_PATH descriptor. Keep the pointer for as long as the call may sleep.
  Result<FilePtr> find(Fd fd) const;
  // Accepts O_PATH too.
  Result<FilePtr> find_any(Fd fd) const;
  // The lowest free number from `lowest` on, within the task's RLIMIT_NOFILE.
  Result<Fd> add(Task& task, FilePtr file, bool close_on_exec, int lowest = 0);
  Status close(Fd fd);
  // One more than the highest descriptor that has been open.
  size_t size() const { return entries_.size(); }

  std::shared_ptr<FdTable> copy() const;
  void close_for_exec();

 private:
  struct Entry {
    FilePtr file;
    bool close_on_exec = false;
  };
  std::vector<Entry> entries_;
};

}  // namespace norn::kernel
