#include "kernel/fs/regular_file.h"

#include <linux/fs.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "kernel/fs/inotify.h"
#include "kernel/fs/mount.h"
#include "kernel/task/task.h"

namespace norn::kernel {

Result<FilePtr> RegularInode::open(Task& /*task*/, const Path& path, int flags) {
  const bool writes = (flags & O_ACCMODE) != O_RDONLY;
  if (writes && executors > 0) return Errno{ETXTBSY};
  return std::make_shared<RegularFile>(
      path, flags, writes ? RegularFile::Use::kWrite : RegularFile::Use::kOther);
}

RegularFile::RegularFile(const Path& place, int flags, Use use)
    : NodeFile(place, flags), use_(use) {
  if (use_ == Use::kWrite) ++inode().writers;
  if (use_ == Use::kExecute) ++inode().executors;
}

RegularFile::~RegularFile() {
  if (use_ == Use::kWrite) --inode().writers;
  if (use_ == Use::kExecute) --inode().executors;
}

Result<size_t> RegularFile::read(Task& /*task*/, IoBuffer& out, const IoOptions& options) {
  const size_t count = TRY(inode().read(options.offset.value_or(position), out));
  if (!options.offset) position += count;
  if (count > 0) report_event(*path.dentry, IN_ACCESS);
  return count;
}

Result<size_t> RegularFile::write(Task& task, IoBuffer& in, const IoOptions& options) {
  TRY(inode().load());
  const bool appends = (flags & O_APPEND) != 0 || options.append;
  const u64 offset = appends ? inode().size() : options.offset.value_or(position);
  const size_t count = TRY(inode().write(task, offset, in));
  if (count == 0) return count;
  if (!options.offset) position = offset + count;
  report_event(*path.dentry, IN_MODIFY);
  return count;
}

Result<i64> RegularFile::seek(Task& /*task*/, i64 offset, int whence) {
  if (whence != SEEK_SET && whence != SEEK_CUR) TRY(inode().load());
  if (whence == SEEK_DATA) return position = TRY(inode().find_data(offset));
  if (whence == SEEK_HOLE) return position = TRY(inode().find_hole(offset));
  return move_position(position, offset, whence, inode().size());
}

Result<long> RegularFile::ioctl(Task& task, u32 request, u64 argument) {
  switch (request) {
    case FIONREAD:
      TRY(inode().load());
      TRY(task.memory().store(GuestPtr<int>{argument},
                              static_cast<int>(inode().size() - position)));
      return 0;
    case FIGETBSZ:
      TRY(task.memory().store(GuestPtr<int>{argument}, kPageSize));
      return 0;
    case FICLONE:
    case FICLONERANGE:
    case FIDEDUPERANGE:
      return Errno{EOPNOTSUPP};  // As on any file system without shared extents.
    default:
      return Errno{ENOTTY};
  }
}

Result<long> RegularFile::fcntl(Task& task, int command, u64 argument) {
  const bool about_seals = command == F_GET_SEALS || command == F_ADD_SEALS;
  if (command == F_ADD_SEALS && !writable()) return Errno{EPERM};
  if (!about_seals || &inode().file_system.type != &kTmpFs) {
    return File::fcntl(task, command, argument);
  }
  if (command == F_GET_SEALS) return inode().seals();
  TRY(inode().add_seals(argument));
  return 0;
}

Result<Backing> RegularFile::backing(Task& task, bool shared, int protection) {
  if ((protection & PROT_EXEC) != 0 && path.mount->has(ST_NOEXEC)) return Errno{EPERM};
  Backing backing = TRY(inode().backing(shared, protection, writable()));
  backing.name = link_name(task);
  backing.owner = shared_from_this();
  return backing;
}

}  // namespace norn::kernel
