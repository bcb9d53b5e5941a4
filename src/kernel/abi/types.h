#pragma once

#include <ctime>

#include "base/result.h"
#include "base/types.h"

// Guests and norn share one ABI, so structures and constants come from the host's headers.
// This folder has only what those lack, or define differently from the kernel.
namespace norn::kernel {

using Pid = i32;
using Uid = u32;
using Gid = u32;
enum class Fd : i32 {};

// An interrupted call's result. The guest sees the call again after an SA_RESTART handler, and
// EINTR after any other. A call that Linux never restarts returns EINTR itself.
constexpr Errno kRestart{512};
// The guest sees the call again after any handler.
constexpr Errno kAlwaysRestart{513};

// An address in a guest, which only GuestMemory can follow.
template <class T>
struct GuestPtr {
  u64 address = 0;

  explicit operator bool() const { return address != 0; }
  GuestPtr operator+(u64 count) const { return {address + count * sizeof(T)}; }
  template <class U>
  GuestPtr<U> as() const {
    return {address};
  }
};
using GuestBytes = GuestPtr<u8>;
using GuestString = GuestPtr<char>;  // Ends with a NUL.

// The unit of times(2) and of the times in /proc.
constexpr Nanos kClockTick = 10 * kMillisecond;

constexpr Nanos saturating_add(Nanos a, Nanos b) {
  Nanos sum = 0;
  return __builtin_add_overflow(a, b, &sum) ? kNever : sum;
}

// EINVAL for a negative or unnormalised value. One too large for Nanos becomes kNever.
Result<Nanos> to_nanos(const timespec& time);
Result<Nanos> to_nanos(const timeval& time);
timespec to_timespec(Nanos time);
timeval to_timeval(Nanos time);

}  // namespace norn::kernel
