#pragma once

#include "kernel/fs/inode.h"
#include "kernel/fs/range_set.h"

namespace norn::kernel {

// The data of a regular file. Every change to it goes through `write`, `resize`, `allocate` and
// `punch`, or through a mapping that `backing` allowed.
class RegularInode final : public Inode {
 public:
  RegularInode(FileSystem& file_system, Ownership ownership);
  RegularInode(FileSystem& file_system, u64 number, Ownership ownership, std::string image_path,
               u64 size);
  RegularInode(FileSystem& file_system, Ownership ownership, std::string_view text);
  ~RegularInode() override;

  Result<FilePtr> open(Task& task, const Path& path, int flags) override;
  u64 size() const override { return blob_ ? blob_->size() : image_bytes_; }
  u64 allocated_bytes() const override;
  Status resize(Task& task, u64 size) override;

  // Reads the image's file, if that is still to be done. Only then is the size final.
  Status load();
  Result<size_t> read(u64 offset, IoBuffer& out);
  Result<size_t> write(Task& task, u64 offset, IoBuffer& in);
  Status allocate(Task& task, Range range, bool keep_size);
  Status punch(Task& task, Range range);
  Result<Backing> backing(bool shared, int protection, bool opened_for_writing);
  // For SEEK_DATA and SEEK_HOLE.
  Result<u64> find_data(u64 offset) const;
  Result<u64> find_hole(u64 offset) const;

  u32 seals() const { return seals_; }
  void allow_sealing() { seals_ = 0; }
  Status add_seals(u32 seals);

  // Open files that may write, and that are being executed. They exclude each other.
  u32 writers = 0;
  u32 executors = 0;

 private:
  Status make_blob();
  Status check_growth(Task& task, u64 size) const;
  Status reserve(Range range);
  void release(Range pages);
  u64 dense_bytes() const;
  void note_change(const Task& task);

  std::shared_ptr<Blob> blob_;  // Made at the first need.
  std::string image_path_;      // Until it is loaded.
  u64 image_bytes_ = 0;         // How much of the front still lies over the image's data.
  RangeSet stored_;             // The whole pages that were written or allocated.
  bool mapped_for_writing_ = false;
  u32 seals_ = F_SEAL_SEAL;
};

// Null for any other kind of inode, a file of /proc included.
inline RegularInode* as_regular(Inode& inode) {
  const bool stored = inode.is_regular() && inode.file_system.type.stores_files;
  return stored ? dynamic_cast<RegularInode*>(&inode) : nullptr;
}

}  // namespace norn::kernel
