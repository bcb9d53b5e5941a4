#include <sys/ioctl.h>

#include "kernel/ipc/events.h"
#include "kernel/ipc/pipe.h"
#include "kernel/ipc/pseudo_inode.h"
#include "kernel/ipc/services.h"
#include "kernel/task/task.h"

namespace norn::kernel {

struct PipeFile::Identity {
  FilePtr node;       // A FIFO's.
  PseudoInode inode;  // An anonymous pipe's.
};

Result<std::array<FilePtr, 2>> PipeFile::create_pair(Task& task, int flags) {
  const std::shared_ptr<Pipe> pipe = TRY(Pipe::create(task.kernel()));
  const auto identity = std::make_shared<const Identity>(nullptr, PseudoInode::create(task));
  return std::array<FilePtr, 2>{
      std::make_shared<PipeFile>(pipe, identity, O_RDONLY | (flags & O_NONBLOCK)),
      std::make_shared<PipeFile>(pipe, identity, O_WRONLY | (flags & (O_NONBLOCK | O_DIRECT)))};
}

Result<FilePtr> PipeFile::open(Task& task, std::shared_ptr<Pipe> pipe,
                               std::shared_ptr<const Identity> identity, int open_flags) {
  const int access = open_flags & O_ACCMODE;
  if (access == O_ACCMODE) return Errno{EINVAL};
  const bool is_fifo = identity->node != nullptr;
  if (is_fifo && access == O_WRONLY && (open_flags & O_NONBLOCK) != 0 && pipe->readers_.open == 0) {
    return Errno{ENXIO};
  }
  const int flags = open_flags & ~(O_CREAT | O_EXCL | O_NOCTTY | O_TRUNC | O_CLOEXEC);
  auto file = std::make_shared<PipeFile>(std::move(pipe), std::move(identity), flags);
  if (is_fifo) TRY(file->await_partner(task));
  return file;
}

Result<FilePtr> open_fifo(Task& task, std::shared_ptr<Pipe>& pipe, FilePtr node, int open_flags) {
  if (pipe == nullptr) pipe = TRY(Pipe::create(task.kernel()));
  return PipeFile::open(task, pipe, std::make_shared<const PipeFile::Identity>(std::move(node)),
                        open_flags);
}

Status PipeFile::await_partner(Task& task) {
  const Pipe::Side& partners = readable() ? pipe_->writers_ : pipe_->readers_;
  if (partners.open > 0) return {};
  const u32 before = partners.ever_opened;
  if (!nonblocking()) {
    return task.wait(*waiters(), kNever, [&] { return partners.ever_opened != before; });
  }
  writers_before_open_ = before;
  return {};
}

PipeFile::PipeFile(std::shared_ptr<Pipe> pipe, std::shared_ptr<const Identity> identity, int flags)
    : File(flags), pipe_(std::move(pipe)), identity_(std::move(identity)) {
  const auto join = [](Pipe::Side& side, Pipe::Side& partners) {
    ++side.ever_opened;
    if (side.open++ == 0) partners.waiters.notify();
  };
  if (readable()) join(pipe_->readers_, pipe_->writers_);
  if (writable()) join(pipe_->writers_, pipe_->readers_);
}

PipeFile::~PipeFile() {
  if (readable()) --pipe_->readers_.open;
  if (writable()) --pipe_->writers_.open;
  const bool has_readers = pipe_->readers_.open > 0;
  const bool has_writers = pipe_->writers_.open > 0;
  if (has_readers != has_writers) pipe_->notify_all();
  if (!has_readers && !has_writers) {
    // A FIFO's node keeps the pipe, and the next to open it must find it new.
    pipe_->consume(pipe_->bytes_.size());
    pipe_->slots_max_ = Pipe::kDefaultSlots;
  }
}

Result<size_t> PipeFile::read(Task& task, IoBuffer& out, const IoOptions& options) {
  return pipe_->read(task, out, options.nonblocking);
}

Result<size_t> PipeFile::write(Task& task, IoBuffer& in, const IoOptions& options) {
  return pipe_->write(task, in, options.nonblocking,
                      (flags & O_DIRECT) != 0 ? Pipe::Framing::kPacket : Pipe::Framing::kStream);
}

Result<long> PipeFile::ioctl(Task& task, u32 request, u64 argument) {
  if (request != FIONREAD) return Errno{ENOTTY};
  TRY(task.memory().store(GuestPtr<int>{argument}, static_cast<int>(pipe_->bytes_.size())));
  return 0;
}

Result<long> PipeFile::fcntl(Task& task, int command, u64 argument) {
  if (command == F_GETPIPE_SZ) return pipe_->capacity_bytes();
  if (command == F_SETPIPE_SZ) return pipe_->resize(task, argument);
  return File::fcntl(task, command, argument);
}

Result<struct stat> PipeFile::stat(Task& task) {
  if (identity_->node != nullptr) return identity_->node->stat(task);
  return identity_->inode.stat(S_IFIFO | S_IRUSR | S_IWUSR);
}

std::string PipeFile::link_name(Task& task) {
  if (identity_->node != nullptr) return identity_->node->link_name(task);
  return "pipe:[" + std::to_string(identity_->inode.number) + "]";
}

Result<FilePtr> PipeFile::reopen(Task& task, int open_flags) {
  return open(task, pipe_, identity_, open_flags);
}

u32 PipeFile::ready(Task& /*task*/) {
  u32 events = 0;
  if (readable()) {
    if (!pipe_->bytes_.empty()) events |= kReadable;
    const Pipe::Side& writers = pipe_->writers_;
    if (writers.open == 0 && writers_before_open_ != writers.ever_opened) events |= POLLHUP;
  }
  if (writable()) {
    if (!pipe_->is_full()) events |= kWritable;
    if (pipe_->readers_.open == 0) events |= POLLERR;
  }
  return events;
}

WaitQueue* PipeFile::waiters() {
  if (readable() && writable()) return &pipe_->duplex_waiters_;
  return readable() ? &pipe_->readers_.waiters : &pipe_->writers_.waiters;
}

}  // namespace norn::kernel
