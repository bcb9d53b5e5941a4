#include "kernel/ipc/event_files.h"

#include <sys/signalfd.h>

#include "kernel/ipc/events.h"
#include "kernel/signal/send.h"
#include "kernel/task/task.h"

namespace norn::kernel {
namespace {

template <class T>
std::span<u8> bytes_of(T& value) {
  return {reinterpret_cast<u8*>(&value), sizeof value};
}

template <class T>
Result<size_t> put_whole(IoBuffer& out, T value) {
  if (TRY(out.put(bytes_of(value))) < sizeof value) return Errno{EFAULT};
  return sizeof value;
}

// Waits for a record of `size` bytes.
Status await_record(Task& task, File& file, const IoBuffer& out, size_t size, bool nonblocking) {
  if (out.remaining() < size) return Errno{EINVAL};
  const auto has_record = [&] { return (file.ready(task) & POLLIN) != 0; };
  if (nonblocking && !has_record()) return Errno{EAGAIN};
  return task.wait(*file.waiters_for(task), kNever, has_record, POLLIN);
}

void describe_kernel_signal(const siginfo_t& info, signalfd_siginfo& record) {
  switch (info.si_signo) {
    case SIGCHLD:
      record.ssi_pid = info.si_pid;
      record.ssi_uid = info.si_uid;
      record.ssi_status = info.si_status;
      record.ssi_utime = info.si_utime;
      record.ssi_stime = info.si_stime;
      break;
    case SIGILL:
    case SIGFPE:
    case SIGSEGV:
    case SIGBUS:
    case SIGTRAP:
      record.ssi_addr = reinterpret_cast<u64>(info.si_addr);
      break;
    default:
      record.ssi_band = info.si_band;
      record.ssi_fd = info.si_fd;
  }
}

signalfd_siginfo to_record(const siginfo_t& info) {
  signalfd_siginfo record{};
  record.ssi_signo = info.si_signo;
  record.ssi_errno = info.si_errno;
  record.ssi_code = info.si_code;
  if (info.si_code > SI_USER && info.si_code < SI_KERNEL) {
    describe_kernel_signal(info, record);
    return record;
  }
  if (info.si_code == SI_TIMER) {
    record.ssi_tid = info.si_timerid;
    record.ssi_overrun = info.si_overrun;
  } else {
    record.ssi_pid = info.si_pid;
    record.ssi_uid = info.si_uid;
  }
  if (info.si_code < 0) {
    record.ssi_int = info.si_int;
    record.ssi_ptr = reinterpret_cast<u64>(info.si_ptr);
  }
  return record;
}

}  // namespace

Result<size_t> CounterFile::read(Task& task, IoBuffer& out, const IoOptions& options) {
  TRY(await_record(task, *this, out, sizeof(u64), options.nonblocking));
  const u64 taken = is_semaphore_ ? 1 : count_;
  count_ -= taken;
  waiters_.notify(POLLOUT);
  return put_whole(out, taken);
}

Result<size_t> CounterFile::write(Task& task, IoBuffer& in, const IoOptions& options) {
  u64 added = 0;
  if (in.remaining() < sizeof added) return Errno{EINVAL};
  if (TRY(in.take(bytes_of(added))) < sizeof added) return Errno{EFAULT};
  if (added > kCountMax) return Errno{EINVAL};
  const auto fits = [&] { return added <= kCountMax - count_; };
  if (options.nonblocking && !fits()) return Errno{EAGAIN};
  TRY(task.wait(waiters_, kNever, fits, POLLOUT));
  count_ += added;
  waiters_.notify(POLLIN);
  return sizeof added;
}

u32 CounterFile::ready(Task& /*task*/) {
  return (count_ > 0 ? POLLIN : 0) | (count_ < kCountMax ? POLLOUT : 0);
}

TimerFile::TimerFile(Charge charge, int flags, Clock& clock, Nanos offset)
    : EventFile(std::move(charge), flags), clock_(clock), offset_(offset), timer_(clock, [this] {
        ++expiries_;
        next_expiry_ = interval_ > 0 ? saturating_add(next_expiry_, interval_) : kNever;
        waiters_.notify(POLLIN);
      }) {}

// Counts the periods that have passed since the timer fired, and starts it again.
void TimerFile::catch_up() {
  if (timer_.armed()) return;
  if (next_expiry_ <= clock_.now()) {
    const Nanos late = clock_.now() - next_expiry_;
    expiries_ += late / interval_ + 1;
    next_expiry_ = clock_.after(interval_ - late % interval_);
  }
  timer_.set(next_expiry_);
}

itimerspec TimerFile::setting() {
  catch_up();
  const Nanos left = timer_.armed() ? std::max<Nanos>(next_expiry_ - clock_.now(), 0) : 0;
  return {to_timespec(interval_), to_timespec(left)};
}

Status TimerFile::set(const itimerspec& setting, bool absolute) {
  const Nanos value = TRY(to_nanos(setting.it_value));
  interval_ = TRY(to_nanos(setting.it_interval));
  expiries_ = 0;
  if (value == 0 || value == kNever) {
    next_expiry_ = kNever;
  } else {
    next_expiry_ = absolute ? value - offset_ : clock_.after(value);
  }
  timer_.set(next_expiry_);
  return {};
}

Result<size_t> TimerFile::read(Task& task, IoBuffer& out, const IoOptions& options) {
  TRY(await_record(task, *this, out, sizeof(u64), options.nonblocking));
  catch_up();
  return put_whole(out, std::exchange(expiries_, 0));
}

u32 TimerFile::ready(Task& /*task*/) { return expiries_ > 0 ? POLLIN : 0; }

Result<size_t> SignalFile::read(Task& task, IoBuffer& out, const IoOptions& options) {
  TRY(await_record(task, *this, out, sizeof(signalfd_siginfo), options.nonblocking));
  size_t done = 0;
  while (out.remaining() >= sizeof(signalfd_siginfo)) {
    const std::optional<siginfo_t> info = take_signal(task, mask_);
    if (!info) break;
    Result<size_t> put = put_whole(out, to_record(*info));
    if (!put.ok()) return done > 0 ? done : put;
    done += put.value();
  }
  return done;
}

u32 SignalFile::ready(Task& task) { return (pending_signals(task) & mask_) != 0 ? POLLIN : 0; }

WaitQueue* SignalFile::waiters_for(Task& task) { return &task.process().signal_arrivals; }

}  // namespace norn::kernel
