#include "kernel/ipc/splice.h"

#include <unistd.h>

#include "kernel/fs/fd_table.h"
#include "kernel/syscalls/families.h"
#include "kernel/task/task.h"

namespace norn::kernel {
namespace {

Status check_flags(u32 flags) {
  constexpr u32 kKnown = SPLICE_F_MOVE | SPLICE_F_NONBLOCK | SPLICE_F_MORE | SPLICE_F_GIFT;
  return (flags & ~kKnown) == 0 ? Status{} : Errno{EINVAL};
}

Pipe* pipe_of(File& file) {
  auto* end = file.as<PipeFile>();
  return end == nullptr ? nullptr : &end->pipe();
}

// The two files of a call, held open for as long as it lasts.
struct Ends {
  static Result<Ends> find(Task& task, Fd in, Fd out) {
    FilePtr source = TRY(task.files().find(in));
    FilePtr sink = TRY(task.files().find(out));
    if (!source->readable() || !sink->writable()) return Errno{EBADF};
    return Ends{source, sink, pipe_of(*source), pipe_of(*sink)};
  }

  // Only a pipe's own O_NONBLOCK counts for waiting on pipes.
  bool nonblocking(u32 flags) const {
    return (flags & SPLICE_F_NONBLOCK) != 0 || (source_pipe != nullptr && source->nonblocking()) ||
           (sink_pipe != nullptr && sink->nonblocking());
  }

  FilePtr source;
  FilePtr sink;
  Pipe* source_pipe;
  Pipe* sink_pipe;
};

Result<SpliceEnd> open_end(Task& task, File& file, GuestPtr<i64> offset, size_t size) {
  if (S_ISDIR(TRY(file.stat(task)).st_mode)) return Errno{EINVAL};
  if (!offset) return SpliceEnd{file};
  const i64 start = TRY(task.memory().load(offset));
  if (!file.seekable() || start < 0 || size > static_cast<u64>(INT64_MAX - start)) {
    return Errno{EINVAL};
  }
  return SpliceEnd{file, start};
}

Result<size_t> sys_splice(Task& task, Fd in, GuestPtr<i64> in_offset, Fd out,
                          GuestPtr<i64> out_offset, size_t size, u32 flags) {
  if (size == 0) return 0;
  TRY(check_flags(flags));
  size = std::min(size, IoBuffer::kBytesMax);
  const Ends ends = TRY(Ends::find(task, in, out));
  Pipe* const from = ends.source_pipe;
  Pipe* const to = ends.sink_pipe;
  if ((from != nullptr && in_offset) || (to != nullptr && out_offset)) return Errno{ESPIPE};
  if (from == nullptr && to == nullptr) return Errno{EINVAL};
  const bool nonblocking = ends.nonblocking(flags);
  if (from != nullptr && to != nullptr) {
    return splice_between_pipes(task, *from, *to, size, nonblocking, false);
  }
  if (to == nullptr && (ends.sink->flags & O_APPEND) != 0) return Errno{EINVAL};

  const GuestPtr<i64> offset = to == nullptr ? out_offset : in_offset;
  SpliceEnd file = TRY(open_end(task, to == nullptr ? *ends.sink : *ends.source, offset, size));
  const size_t count = TRY(to == nullptr ? splice_from_pipe(task, *from, file, size, nonblocking)
                                         : splice_to_pipe(task, file, *to, size, nonblocking));
  TRY(task.memory().store_unless_null(offset, static_cast<i64>(file.offset.value_or(0))));
  return count;
}

Result<size_t> sys_tee(Task& task, Fd in, Fd out, size_t size, u32 flags) {
  TRY(check_flags(flags));
  if (size == 0) return 0;
  const Ends ends = TRY(Ends::find(task, in, out));
  if (ends.source_pipe == nullptr || ends.sink_pipe == nullptr) return Errno{EINVAL};
  return splice_between_pipes(task, *ends.source_pipe, *ends.sink_pipe, size,
                              ends.nonblocking(flags), true);
}

Result<size_t> sys_vmsplice(Task& task, Fd fd, GuestPtr<iovec> parts, u64 count, u32 flags) {
  TRY(check_flags(flags));
  const FilePtr file = TRY(task.files().find(fd));
  IoBuffer memory = TRY(IoBuffer::of(task.memory(), parts, count));
  if (memory.remaining() == 0) return 0;
  Pipe* pipe = pipe_of(*file);
  if (pipe == nullptr) return Errno{EBADF};
  const bool nonblocking = (flags & SPLICE_F_NONBLOCK) != 0;
  if (!file->writable()) return pipe->read(task, memory, nonblocking);
  TRY(pipe->await_room(task, nonblocking));
  return pipe->fill(memory, pipe->room_bytes(), Pipe::Framing::kSpliced);
}

Result<size_t> sys_sendfile(Task& task, Fd out, Fd in, GuestPtr<i64> offset, size_t size) {
  const Ends ends = TRY(Ends::find(task, in, out));
  File& source = *ends.source;
  if (offset && !source.seekable()) return Errno{ESPIPE};
  if (size > INT64_MAX || ends.source_pipe != nullptr) return Errno{EINVAL};
  size = std::min(size, IoBuffer::kBytesMax);
  SpliceEnd from = TRY(open_end(task, source, offset, size));

  size_t count = 0;
  if (ends.sink_pipe != nullptr) {
    count = TRY(splice_to_pipe(task, from, *ends.sink_pipe, size, ends.nonblocking(0)));
  } else {
    if (!source.seekable() || (ends.sink->flags & O_APPEND) != 0) return Errno{EINVAL};
    if (!offset) from.offset = TRY(source.seek(task, 0, SEEK_CUR));
    SpliceEnd to{*ends.sink};
    count = TRY(splice_between_files(task, from, to, size));
    if (!offset) TRY(source.seek(task, static_cast<i64>(*from.offset), SEEK_SET));
  }
  TRY(task.memory().store_unless_null(offset, static_cast<i64>(from.offset.value_or(0))));
  return count;
}

constexpr Syscall kCalls[] = {
    row<sys_splice>(SYS_splice),
    row<sys_tee>(SYS_tee),
    row<sys_vmsplice>(SYS_vmsplice, "Copies the pages"),
    row<sys_sendfile>(SYS_sendfile),
};

}  // namespace

SyscallFamily splice_calls() { return kCalls; }

}  // namespace norn::kernel
