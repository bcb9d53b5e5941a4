#pragma once

#include <functional>
#include <map>

#include "kernel/abi/types.h"

namespace norn::kernel {

class Timer;

// Virtual time. Deadlines everywhere are in terms of `now()`.
class Clock : Pinned {
 public:
  // The wall clock at the start: 2028-01-01. It is later than the files that guests read, so that
  // make and tar find nothing from the future, yet soon enough for their certificates to be valid.
  static constexpr Nanos kEpoch = 1'830'297'600 * kSecond;
  // How long the machine has been up at the start. Programs take a monotonic time of 0 for "never".
  static constexpr Nanos kUptime = 1000 * kSecond;

  Nanos now() const { return now_; }
  Nanos monotonic() const { return now_ + kUptime; }
  Nanos realtime() const { return now_ + kEpoch; }
  Nanos after(Nanos delay) const { return saturating_add(now_, delay); }
  // What to add to `now()` to read one of the system-wide clocks; EINVAL for any other id.
  static Result<Nanos> offset_of(int clock_id);

  void advance(Nanos elapsed) { now_ += elapsed; }
  Nanos next_deadline() const { return timers_.empty() ? kNever : timers_.begin()->first; }
  // Fires the timers that are due, earliest first, and equal ones in the order they were set.
  void fire_due();

 private:
  friend class Timer;
  using Queue = std::multimap<Nanos, Timer*>;

  Nanos now_ = 0;
  Queue timers_;
};

// Calls a function at a deadline. The function must not sleep. It may set its timer again.
class Timer : Pinned {
 public:
  Timer(Clock& clock, std::function<void()> on_expiry)
      : clock_(clock), on_expiry_(std::move(on_expiry)) {}
  ~Timer() { cancel(); }

  // kNever cancels.
  void set(Nanos deadline);
  void cancel();
  bool armed() const { return armed_; }
  Nanos deadline() const { return armed_ ? entry_->first : kNever; }

 private:
  friend class Clock;

  Clock& clock_;
  std::function<void()> on_expiry_;
  Clock::Queue::iterator entry_;
  bool armed_ = false;
};

}  // namespace norn::kernel
