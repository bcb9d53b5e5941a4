#include "kernel/abi/types.h"

namespace norn::kernel {

Result<Nanos> to_nanos(const timespec& time) {
  if (time.tv_sec < 0 || time.tv_nsec < 0 || time.tv_nsec >= kSecond) return Errno{EINVAL};
  if (time.tv_sec >= kNever / kSecond) return kNever;
  return time.tv_sec * kSecond + time.tv_nsec;
}

Result<Nanos> to_nanos(const timeval& time) {
  if (time.tv_usec < 0 || time.tv_usec >= kSecond / kMicrosecond) return Errno{EINVAL};
  return to_nanos(timespec{time.tv_sec, time.tv_usec * kMicrosecond});
}

timespec to_timespec(Nanos time) { return {time / kSecond, time % kSecond}; }

timeval to_timeval(Nanos time) { return {time / kSecond, time % kSecond / kMicrosecond}; }

}  // namespace norn::kernel
