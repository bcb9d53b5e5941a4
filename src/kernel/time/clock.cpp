#include "kernel/time/clock.h"

namespace norn::kernel {

Result<Nanos> Clock::offset_of(int clock_id) {
  switch (clock_id) {
    case CLOCK_REALTIME:
    case CLOCK_REALTIME_COARSE:
    case CLOCK_REALTIME_ALARM:
    case CLOCK_TAI:
      return kEpoch;
    case CLOCK_MONOTONIC:
    case CLOCK_MONOTONIC_RAW:
    case CLOCK_MONOTONIC_COARSE:
    case CLOCK_BOOTTIME:
    case CLOCK_BOOTTIME_ALARM:
      return kUptime;
    default:
      return Errno{EINVAL};
  }
}

void Clock::fire_due() {
  while (next_deadline() <= now_) {
    Timer* timer = timers_.begin()->second;
    timer->cancel();
    // A copy, because the function may destroy its timer.
    const std::function<void()> on_expiry = timer->on_expiry_;
    on_expiry();
  }
}

void Timer::set(Nanos deadline) {
  cancel();
  if (deadline == kNever) return;
  entry_ = clock_.timers_.emplace(deadline, this);
  armed_ = true;
}

void Timer::cancel() {
  if (armed_) clock_.timers_.erase(entry_);
  armed_ = false;
}

}  // namespace norn::kernel
