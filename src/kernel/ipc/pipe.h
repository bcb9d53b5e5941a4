#pragma once

#include <vector>

#include "kernel/fs/file.h"
#include "kernel/ipc/byte_queue.h"

namespace norn::kernel {

// Raises SIGPIPE and returns EPIPE.
Errno broken_pipe(Task& task);

// The buffer of a pipe or FIFO. Its capacity is a number of page-sized slots, as in Linux: how
// full they are decides when a writer blocks, and is what makes writes of PIPE_BUF atomic.
class Pipe : Pinned {
 public:
  // How a write's bytes occupy their slots.
  enum class Framing : u8 {
    kStream,   // A later write may fill up the last slot.
    kSpliced,  // It may not.
    kPacket,   // Nor does a read cross the end of a slot: O_DIRECT.
  };

  static Result<std::shared_ptr<Pipe>> create(Kernel& kernel);
  Pipe(Kernel& kernel, Charge charge) : charge_(std::move(charge)), bytes_(kernel, ENOMEM) {}

  Result<size_t> read(Task& task, IoBuffer& out, bool nonblocking);
  Result<size_t> write(Task& task, IoBuffer& in, bool nonblocking, Framing framing);

  // The steps of those two, for splice. After `await_bytes`, an empty pipe means the end of file.
  Status await_bytes(Task& task, bool nonblocking);
  Status await_room(Task& task, bool nonblocking);
  const ByteQueue& bytes() const { return bytes_; }
  void consume(size_t count);
  size_t room_bytes() const { return is_full() ? 0 : (slots_max_ - slots_.size()) * kPageSize; }
  // Ignores the capacity, which the caller has looked at.
  Result<size_t> fill(IoBuffer& in, size_t count, Framing framing);
  // Keeps other readers off while a splice, which may sleep, passes on the first bytes.
  void set_draining(bool draining);
  bool is_draining() const { return draining_; }

  size_t capacity_bytes() const { return slots_max_ * kPageSize; }
  // F_SETPIPE_SZ. Returns the capacity chosen.
  Result<size_t> resize(Task& task, u64 wanted_bytes);

 private:
  friend class PipeFile;

  struct Slot {
    u16 unread = 0;
    u16 used = 0;
    Framing framing = Framing::kStream;
  };
  // The readers or the writers.
  struct Side {
    u32 open = 0;
    u32 ever_opened = 0;
    WaitQueue waiters;
  };
  static constexpr size_t kDefaultSlots = 16;

  bool is_full() const { return slots_.size() >= slots_max_; }
  Result<size_t> top_up_last_slot(IoBuffer& in);
  void notify(Side& side, u32 events);
  void notify_all();

  Charge charge_;
  ByteQueue bytes_;
  std::vector<Slot> slots_;
  size_t slots_max_ = kDefaultSlots;
  bool draining_ = false;
  Side readers_;
  Side writers_;
  WaitQueue duplex_waiters_;  // Those of ends opened with O_RDWR.
};

// An open end of a pipe.
class PipeFile final : public File {
 public:
  // The reading end and the writing end of a new anonymous pipe.
  static Result<std::array<FilePtr, 2>> create_pair(Task& task, int flags);
  // What stat and /proc show.
  struct Identity;
  // Sleeps as open(2) does.
  static Result<FilePtr> open(Task& task, std::shared_ptr<Pipe> pipe,
                              std::shared_ptr<const Identity> identity, int open_flags);

  PipeFile(std::shared_ptr<Pipe> pipe, std::shared_ptr<const Identity> identity, int flags);
  ~PipeFile() override;

  Pipe& pipe() const { return *pipe_; }

  Result<size_t> read(Task& task, IoBuffer& out, const IoOptions& options) override;
  Result<size_t> write(Task& task, IoBuffer& in, const IoOptions& options) override;
  Result<long> ioctl(Task& task, u32 request, u64 argument) override;
  Result<long> fcntl(Task& task, int command, u64 argument) override;
  Result<struct stat> stat(Task& task) override;
  std::string link_name(Task& task) override;
  Result<FilePtr> reopen(Task& task, int open_flags) override;
  u32 ready(Task& task) override;
  WaitQueue* waiters() override;

 private:
  Status await_partner(Task& task);

  std::shared_ptr<Pipe> pipe_;
  std::shared_ptr<const Identity> identity_;
  // A FIFO's reader sees no hang-up until a writer has come and gone.
  std::optional<u32> writers_before_open_;
};

}  // namespace norn::kernel
