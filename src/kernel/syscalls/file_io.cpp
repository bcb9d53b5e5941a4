// Reading, writing and seeking.

#include <unistd.h>

#include "kernel/fs/directory.h"
#include "kernel/fs/fd_table.h"
#include "kernel/fs/regular_file.h"
#include "kernel/syscalls/families.h"
#include "kernel/task/task.h"

namespace norn::kernel {
namespace {

enum class Direction : u8 { kRead, kWrite };

// Every form of read and write. `Unit` is a byte or an iovec, and `flags` are RWF_ bits.
template <Direction kDirection, class Unit>
Result<size_t> transfer(Task& task, Fd fd, GuestPtr<Unit> data, size_t count,
                        std::optional<i64> offset, int flags = 0) {
  constexpr int kKnownFlags = RWF_HIPRI | RWF_DSYNC | RWF_SYNC | RWF_NOWAIT | RWF_APPEND;
  if (offset && *offset < 0) return Errno{EINVAL};
  const FilePtr file = TRY(task.files().find(fd));
  if (offset && !file->seekable()) return Errno{ESPIPE};
  if (!(kDirection == Direction::kRead ? file->readable() : file->writable())) return Errno{EBADF};
  IoBuffer buffer = TRY(IoBuffer::of(task.memory(), data, count));
  if (std::is_same_v<Unit, iovec> && buffer.remaining() == 0) return 0;
  if (offset && *offset + buffer.remaining() > INT64_MAX) return Errno{EINVAL};
  if ((flags & ~kKnownFlags) != 0) return Errno{EOPNOTSUPP};

  const IoOptions options{.offset = offset,
                          .nonblocking = file->nonblocking() || (flags & RWF_NOWAIT) != 0,
                          .append = (flags & RWF_APPEND) != 0};
  if constexpr (kDirection == Direction::kRead) return file->read(task, buffer, options);
  return file->write(task, buffer, options);
}

template <Direction kDirection, class Unit>
Result<size_t> sys_in_sequence(Task& task, Fd fd, GuestPtr<Unit> data, size_t count) {
  return transfer<kDirection>(task, fd, data, count, std::nullopt);
}

template <Direction kDirection, class Unit>
Result<size_t> sys_at_offset(Task& task, Fd fd, GuestPtr<Unit> data, size_t count, i64 offset) {
  return transfer<kDirection>(task, fd, data, count, offset);
}

template <Direction kDirection>
Result<size_t> sys_with_flags(Task& task, Fd fd, GuestPtr<iovec> data, size_t count, i64 offset,
                              u64 /*offset_high*/, int flags) {
  return transfer<kDirection>(task, fd, data, count,
                              offset == -1 ? std::nullopt : std::optional(offset), flags);
}

Result<i64> sys_lseek(Task& task, Fd fd, i64 offset, u32 whence) {
  const FilePtr file = TRY(task.files().find(fd));
  if (whence > SEEK_HOLE) return Errno{EINVAL};
  return file->seek(task, offset, static_cast<int>(whence));
}

template <bool kOldLayout>
Result<size_t> sys_getdents(Task& task, Fd fd, GuestBytes out, u32 size) {
  return read_directory(task, *TRY(task.files().find(fd)), out, size, kOldLayout);
}

Result<size_t> copy_data(Task& task, RegularFile& from, u64 from_offset, RegularFile& to,
                         u64 to_offset, size_t size) {
  size_t done = 0;
  while (done < size) {
    u8 chunk[16 * kKiB];
    IoBuffer space({chunk, std::min(sizeof chunk, size - done)});
    const size_t count = TRY(from.read(task, space, {from_offset + done}));
    IoBuffer data({chunk, count});
    Result<size_t> written = to.write(task, data, {to_offset + done});
    if (!written.ok()) return partial(done, written.error());
    done += written.value();
    if (written.value() < sizeof chunk) break;
  }
  return done;
}

Result<size_t> sys_copy_file_range(Task& task, Fd in, GuestPtr<i64> in_offset, Fd out,
                                   GuestPtr<i64> out_offset, size_t size, u32 flags) {
  const FilePtr source = TRY(task.files().find(in));
  const FilePtr target = TRY(task.files().find(out));
  const u32 modes[] = {TRY(source->stat(task)).st_mode, TRY(target->stat(task)).st_mode};
  if (flags != 0) return Errno{EINVAL};
  if (S_ISDIR(modes[0]) || S_ISDIR(modes[1])) return Errno{EISDIR};
  if (!S_ISREG(modes[0]) || !S_ISREG(modes[1])) return Errno{EINVAL};
  if (!source->readable() || !target->writable() || (target->flags & O_APPEND) != 0) {
    return Errno{EBADF};
  }
  auto* from = source->as<RegularFile>();
  auto* to = target->as<RegularFile>();
  if (from == nullptr || to == nullptr || from->inode().device() != to->inode().device()) {
    return Errno{EXDEV};
  }

  const u64 from_start = in_offset ? TRY(task.memory().load(in_offset)) : from->position;
  const u64 to_start = out_offset ? TRY(task.memory().load(out_offset)) : to->position;
  if (from_start + size < from_start || to_start + size < to_start) return Errno{EOVERFLOW};
  if (from_start > INT64_MAX || to_start > INT64_MAX) return Errno{EINVAL};
  TRY(from->inode().load());
  const u64 available = from->inode().size() - std::min(from_start, from->inode().size());
  size = std::min({size, available, IoBuffer::kBytesMax});
  if (&from->inode() == &to->inode() &&
      Range{from_start, from_start + size}.overlaps({to_start, to_start + size})) {
    return Errno{EINVAL};
  }

  const size_t done = TRY(copy_data(task, *from, from_start, *to, to_start, size));
  if (!in_offset) from->position += done;
  if (!out_offset) to->position += done;
  TRY(task.memory().store_unless_null(in_offset, static_cast<i64>(from_start + done)));
  TRY(task.memory().store_unless_null(out_offset, static_cast<i64>(to_start + done)));
  return done;
}

using enum Direction;

constexpr Syscall kCalls[] = {
    row<sys_in_sequence<kRead, u8>>(SYS_read),
    row<sys_in_sequence<kWrite, u8>>(SYS_write),
    row<sys_in_sequence<kRead, iovec>>(SYS_readv),
    row<sys_in_sequence<kWrite, iovec>>(SYS_writev),
    row<sys_at_offset<kRead, u8>>(SYS_pread64),
    row<sys_at_offset<kWrite, u8>>(SYS_pwrite64),
    row<sys_at_offset<kRead, iovec>>(SYS_preadv),
    row<sys_at_offset<kWrite, iovec>>(SYS_pwritev),
    row<sys_with_flags<kRead>>(SYS_preadv2),
    row<sys_with_flags<kWrite>>(SYS_pwritev2),
    row<sys_lseek>(SYS_lseek),
    row<sys_getdents<true>>(SYS_getdents),
    row<sys_getdents<false>>(SYS_getdents64),
    row<sys_copy_file_range>(SYS_copy_file_range),
};

}  // namespace

SyscallFamily file_io_calls() { return kCalls; }

}  // namespace norn::kernel
