#pragma once

#include "kernel/fs/inode.h"

namespace norn::kernel {

class Pipe;

class StoredLink final : public Link {
 public:
  StoredLink(FileSystem& file_system, std::string_view text, Uid uid = 0, Gid gid = 0)
      : Link(file_system, {S_IFLNK | 0777, uid, gid}), text_(text) {}
  StoredLink(FileSystem& file_system, u64 number, Ownership ownership, std::string_view text)
      : Link(file_system, number, ownership), text_(text) {}

  Result<std::string> target(Task& /*task*/) override { return text_; }
  u64 size() const override { return text_.size(); }

 private:
  std::string text_;
};

class FifoInode final : public Inode {
 public:
  using Inode::Inode;

  Result<FilePtr> open(Task& task, const Path& path, int flags) override;

 private:
  std::shared_ptr<Pipe> pipe_;
};

// The name of a character or block device.
class DeviceInode final : public Inode {
 public:
  DeviceInode(FileSystem& file_system, Ownership ownership, u64 device)
      : Inode(file_system, ownership), device_(device) {}

  Result<FilePtr> open(Task& task, const Path& path, int flags) override;
  u64 device_number() const override { return device_; }

 private:
  u64 device_;
};

// The file's place. A pipe or the like has none, and is given a stand-in that keeps its mode,
// owner and locks, and through which it can be opened again.
const Path& place_of(Task& task, File& file);

}  // namespace norn::kernel
