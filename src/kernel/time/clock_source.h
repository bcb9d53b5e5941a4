#pragma once

#include "kernel/abi/types.h"

namespace norn::kernel {

class Process;
class Task;

// One of the clocks that a clockid_t can name.
class ClockSource {
 public:
  static Result<ClockSource> of(Task& task, int clock_id);
  static ClockSource monotonic(Process& process);
  static ClockSource cpu_time(Process& process, bool user_only);

  // A processor clock stands still once its thread or process is gone.
  Nanos read() const;
  bool counts_cpu_time() const { return kind_ != Kind::kSystem; }
  // The earliest `Clock::now()` at which it may read `value`.
  Nanos earliest_time_of(Nanos value) const;

 private:
  enum class Kind : u8 { kSystem, kProcess, kThread };

  ClockSource(Process& viewer, Kind kind, i64 value, bool user_only = false)
      : viewer_(&viewer), kind_(kind), value_(value), user_only_(user_only) {}

  Process* viewer_;
  Kind kind_;
  i64 value_;  // The offset from `Clock::now()`, or the pid or tid.
  bool user_only_;
};

}  // namespace norn::kernel
