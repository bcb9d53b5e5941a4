#pragma once

#include "kernel/fs/inode.h"

namespace norn::kernel {

class MemoryDirectory;

struct DirectoryEntry {
  std::string_view name;
  u64 inode = 0;
  u8 type = 0;
  u64 position = 0;  // Rises through a listing, and never changes while the entry exists.
};

class EntrySink {
 public:
  virtual ~EntrySink() = default;
  // False if there is no room for it.
  virtual bool add(const DirectoryEntry& entry) = 0;
};

class Directory : public Inode {
 public:
  // "." and ".." come before.
  static constexpr u64 kFirstPosition = 2;

  using Inode::Inode;

  // `self` is this directory's own name.
  virtual Result<DentryPtr> lookup(Task& task, const DentryPtr& self, std::string_view name) = 0;
  // Gives the entries from `position` on, until the sink is full.
  virtual Status list(Task& task, u64 position, EntrySink& sink) = 0;
  // Null if its entries are computed.
  virtual MemoryDirectory* in_memory() { return nullptr; }
  // Hands over the entries that it keeps, when its file system is destroyed.
  virtual void dismantle(std::vector<DentryPtr>& /*entries*/) {}

  Result<FilePtr> open(Task& task, const Path& path, int flags) override;
};

inline Directory& as_directory(Inode& inode) { return static_cast<Directory&>(inode); }

// getdents64(2), or getdents(2) with `old_layout`.
Result<size_t> read_directory(Task& task, File& file, GuestBytes out, size_t size, bool old_layout);
// fcntl's F_NOTIFY.
Status request_directory_notices(Task& task, Fd fd, File& file, u32 notices);

}  // namespace norn::kernel
