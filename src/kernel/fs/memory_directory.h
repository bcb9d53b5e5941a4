#pragma once

#include <set>

#include "kernel/fs/directory.h"

namespace norn::kernel {

// A directory that guests can change, perhaps lying over one of the image. It holds only the
// names that have been looked up, added or removed: listings stay with the image.
// Every change to a directory goes through `add` and `remove`.
class MemoryDirectory final : public Directory {
 public:
  MemoryDirectory(FileSystem& file_system, Ownership ownership);
  MemoryDirectory(FileSystem& file_system, u64 number, Ownership ownership, std::string image_path);

  Result<DentryPtr> find(const DentryPtr& self, std::string_view name);
  Result<bool> is_empty();
  // The entry's name is free here.
  void add(DentryPtr entry);
  void remove(Dentry& entry);

  Result<DentryPtr> lookup(Task& /*task*/, const DentryPtr& self, std::string_view name) override {
    return find(self, name);
  }
  Status list(Task& task, u64 position, EntrySink& sink) override;
  MemoryDirectory* in_memory() override { return this; }
  void dismantle(std::vector<DentryPtr>& entries) override;
  u64 size() const override { return kPageSize; }
  u64 allocated_bytes() const override { return kPageSize; }

 private:
  // By a hash of the name, which is also the position in a listing of an entry that was added.
  using Entries = std::multimap<u64, DentryPtr>;

  Entries::iterator locate(std::string_view name);
  bool covers_image() const { return !image_path_.empty(); }
  std::string image_path_of(std::string_view name) const;
  Result<bool> list_image(u64 position, EntrySink& sink);
  void count_subdirectory(const Dentry& entry, int change);

  Entries entries_;
  std::string image_path_;
  std::set<std::string, std::less<>> hidden_;  // Names of the image that were removed.
};

// The directory that `dentry` names, which is known to be of this kind.
inline MemoryDirectory& memory_directory(const Dentry& dentry) {
  return *as_directory(*dentry.inode).in_memory();
}

// Gives `inode` a name that is free in `directory`.
DentryPtr add_entry(const DentryPtr& directory, std::string_view name, InodePtr inode);

}  // namespace norn::kernel
