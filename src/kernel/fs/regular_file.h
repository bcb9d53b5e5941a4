#pragma once

#include "kernel/fs/regular_inode.h"

namespace norn::kernel {

class RegularFile final : public NodeFile {
 public:
  // What the file counts as for ETXTBSY.
  enum class Use : u8 { kOther, kWrite, kExecute };

  RegularFile(const Path& place, int flags, Use use);
  ~RegularFile() override;

  Result<size_t> read(Task& task, IoBuffer& out, const IoOptions& options) override;
  Result<size_t> write(Task& task, IoBuffer& in, const IoOptions& options) override;
  bool seekable() const override { return true; }
  Result<i64> seek(Task& task, i64 offset, int whence) override;
  Result<long> ioctl(Task& task, u32 request, u64 argument) override;
  Result<long> fcntl(Task& task, int command, u64 argument) override;
  Result<Backing> backing(Task& task, bool shared, int protection) override;
  // Only a power cut loses written data, so there is nothing to wait for.
  Status sync(Task& /*task*/, bool /*data_only*/) override { return {}; }

  RegularInode& inode() const { return static_cast<RegularInode&>(path.inode()); }

  u64 position = 0;

 private:
  Use use_;
};

}  // namespace norn::kernel
