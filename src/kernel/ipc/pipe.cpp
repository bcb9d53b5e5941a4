#include "kernel/ipc/pipe.h"

#include <bit>

#include "kernel/ipc/events.h"
#include "kernel/signal/send.h"
#include "kernel/task/task.h"

namespace norn::kernel {
namespace {

// The default of /proc/sys/fs/pipe-max-size.
constexpr u64 kUnprivilegedBytesMax = kMiB;
// The pipe, its identity and two ends.
constexpr u64 kPipeOverheadBytes = 512;

}  // namespace

Errno broken_pipe(Task& task) {
  send_signal(task, make_signal_info(SIGPIPE, SI_USER, task));
  return Errno{EPIPE};
}

Result<std::shared_ptr<Pipe>> Pipe::create(Kernel& kernel) {
  return std::make_shared<Pipe>(kernel, TRY(Charge::take(kernel, kPipeOverheadBytes, ENFILE)));
}

void Pipe::notify(Side& side, u32 events) {
  side.waiters.notify(events);
  duplex_waiters_.notify(events);
}

void Pipe::notify_all() {
  readers_.waiters.notify();
  notify(writers_, kAnyEvent);
}

Status Pipe::await_bytes(Task& task, bool nonblocking) {
  const auto can_read = [&] { return !draining_ && (!bytes_.empty() || writers_.open == 0); };
  if (nonblocking && !can_read()) return Errno{EAGAIN};
  return task.wait(readers_.waiters, kNever, can_read);
}

Status Pipe::await_room(Task& task, bool nonblocking) {
  const auto can_write = [&] { return !is_full() || readers_.open == 0; };
  if (nonblocking && !can_write()) return Errno{EAGAIN};
  TRY(task.wait(writers_.waiters, kNever, can_write));
  if (readers_.open == 0) return broken_pipe(task);
  return {};
}

void Pipe::set_draining(bool draining) {
  draining_ = draining;
  if (!draining && (!bytes_.empty() || writers_.open == 0)) notify(readers_, kReadable);
}

void Pipe::consume(size_t count) {
  const bool was_full = is_full();
  bytes_.discard(count);
  auto slot = slots_.begin();
  for (; slot != slots_.end() && count >= slot->unread; ++slot) count -= slot->unread;
  if (count > 0) slot->unread -= count;
  slots_.erase(slots_.begin(), slot);
  if (was_full && !is_full()) notify(writers_, kWritable);
}

Result<size_t> Pipe::read(Task& task, IoBuffer& out, bool nonblocking) {
  if (out.remaining() == 0) return 0;
  TRY(await_bytes(task, nonblocking));
  size_t available = 0;
  bool ends_packet = false;
  for (const Slot& slot : slots_) {
    available += slot.unread;
    ends_packet = slot.framing == Framing::kPacket;
    if (ends_packet || available >= out.remaining()) break;
  }
  const size_t count = TRY(bytes_.peek(out, 0, available));
  consume(ends_packet ? available : count);
  return count;
}

Result<size_t> Pipe::fill(IoBuffer& in, size_t count, Framing framing) {
  const size_t taken = TRY(bytes_.append(in, count));
  for (size_t done = 0; done < taken; done += kPageSize) {
    const auto size = static_cast<u16>(std::min(kPageSize, taken - done));
    slots_.push_back({size, size, framing});
  }
  notify(readers_, kReadable);
  return taken;
}

// What is left over after whole pages goes first, if the last slot has room for all of it.
Result<size_t> Pipe::top_up_last_slot(IoBuffer& in) {
  const size_t count = in.remaining() % kPageSize;
  if (count == 0 || slots_.empty()) return 0;
  Slot& last = slots_.back();
  if (last.framing != Framing::kStream || last.used + count > kPageSize) return 0;
  TRY(bytes_.append_all(in, count));
  last.used += count;
  last.unread += count;
  notify(readers_, kReadable);
  return count;
}

Result<size_t> Pipe::write(Task& task, IoBuffer& in, bool nonblocking, Framing framing) {
  if (in.remaining() == 0) return 0;
  if (readers_.open == 0) return broken_pipe(task);
  size_t done = TRY(top_up_last_slot(in));
  const auto write_some = [&]() -> Result<size_t> {
    TRY(await_room(task, nonblocking));
    return fill(in, room_bytes(), framing);
  };
  while (in.remaining() > 0) {
    Result<size_t> written = write_some();
    if (!written.ok()) return done > 0 ? done : written;
    done += written.value();
  }
  return done;
}

Result<size_t> Pipe::resize(Task& task, u64 wanted_bytes) {
  if (wanted_bytes > 2 * kGiB) return Errno{EINVAL};
  const u64 bytes = std::bit_ceil(std::max(wanted_bytes, kPageSize));
  if (bytes > std::max(capacity_bytes(), kUnprivilegedBytesMax) &&
      !task.credentials.can(CAP_SYS_RESOURCE)) {
    return Errno{EPERM};
  }
  const size_t slots = bytes / kPageSize;
  if (slots < slots_.size()) return Errno{EBUSY};
  TRY(charge_.resize(kPipeOverheadBytes + slots * sizeof(Slot), ENOMEM));
  slots_max_ = slots;
  notify(writers_, kAnyEvent);
  return bytes;
}

}  // namespace norn::kernel
