#pragma once

#include "kernel/abi/signal.h"
#include "kernel/fs/file.h"
#include "kernel/ipc/charge.h"
#include "kernel/time/clock.h"

// The descriptors that exist to be waited for.
namespace norn::kernel {

class EventFile : public File {
 public:
  // About the size of the largest kind.
  static constexpr u64 kBytes = 320;

  EventFile(Charge charge, int flags) : File(flags), charge_(std::move(charge)) {}

 private:
  Charge charge_;
};

// eventfd(2).
class CounterFile final : public EventFile {
 public:
  CounterFile(Charge charge, int flags, u64 count, bool is_semaphore)
      : EventFile(std::move(charge), flags), count_(count), is_semaphore_(is_semaphore) {}

  Result<size_t> read(Task& task, IoBuffer& out, const IoOptions& options) override;
  Result<size_t> write(Task& task, IoBuffer& in, const IoOptions& options) override;
  std::string link_name(Task& /*task*/) override { return "anon_inode:[eventfd]"; }
  u32 ready(Task& task) override;
  WaitQueue* waiters() override { return &waiters_; }

 private:
  static constexpr u64 kCountMax = UINT64_MAX - 1;

  u64 count_;
  bool is_semaphore_;
  WaitQueue waiters_;
};

// timerfd_create(2). A periodic timer fires once and works out the later expiries when it is
// read, so one that nobody reads costs nothing and does not hide a deadlock.
class TimerFile final : public EventFile {
 public:
  // `offset` is that of its clock, as Clock::offset_of gives it.
  TimerFile(Charge charge, int flags, Clock& clock, Nanos offset);

  itimerspec setting();
  Status set(const itimerspec& setting, bool absolute);

  Result<size_t> read(Task& task, IoBuffer& out, const IoOptions& options) override;
  std::string link_name(Task& /*task*/) override { return "anon_inode:[timerfd]"; }
  u32 ready(Task& task) override;
  WaitQueue* waiters() override { return &waiters_; }

 private:
  void catch_up();

  Clock& clock_;
  Nanos offset_;
  Nanos next_expiry_ = kNever;
  Nanos interval_ = 0;
  u64 expiries_ = 0;
  Timer timer_;
  WaitQueue waiters_;
};

// signalfd(2). It shows the signals of whichever thread uses it.
class SignalFile final : public EventFile {
 public:
  using EventFile::EventFile;

  void set_mask(SignalSet mask) { mask_ = mask & ~kUnblockable; }

  Result<size_t> read(Task& task, IoBuffer& out, const IoOptions& options) override;
  std::string link_name(Task& /*task*/) override { return "anon_inode:[signalfd]"; }
  u32 ready(Task& task) override;
  WaitQueue* waiters_for(Task& task) override;

 private:
  SignalSet mask_ = 0;
};

}  // namespace norn::kernel
