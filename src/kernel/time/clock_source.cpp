#include "kernel/time/clock_source.h"

#include <algorithm>

#include "kernel/kernel.h"
#include "kernel/task/container.h"
#include "kernel/task/task.h"

namespace norn::kernel {
namespace {

// The low bits of a negative clock id; the rest are the complement of a pid.
constexpr int kMeasureMask = 3;
constexpr int kUserTimeOnly = 1;
constexpr int kPerThread = 4;
constexpr int kPidShift = 3;

}  // namespace

ClockSource ClockSource::monotonic(Process& process) {
  return {process, Kind::kSystem, Clock::kUptime};
}

ClockSource ClockSource::cpu_time(Process& process, bool user_only) {
  return {process, Kind::kProcess, process.pid, user_only};
}

Result<ClockSource> ClockSource::of(Task& task, int clock_id) {
  Process& process = task.process();
  if (clock_id == CLOCK_PROCESS_CPUTIME_ID) return cpu_time(process, false);
  if (clock_id == CLOCK_THREAD_CPUTIME_ID) return ClockSource(process, Kind::kThread, task.tid);
  if (clock_id >= 0) return ClockSource(process, Kind::kSystem, TRY(Clock::offset_of(clock_id)));

  if ((clock_id & kMeasureMask) == kMeasureMask) return Errno{EINVAL};
  const bool user_only = (clock_id & kMeasureMask) == kUserTimeOnly;
  const Pid id = ~(clock_id >> kPidShift);
  if ((clock_id & kPerThread) != 0) {
    const Task* thread = id == 0 ? &task : task.container().find_task(id);
    if (thread == nullptr || &thread->process() != &process) return Errno{EINVAL};
    return ClockSource(process, Kind::kThread, thread->tid, user_only);
  }
  if (id != 0 && task.container().find_process(id) == nullptr) return Errno{EINVAL};
  return ClockSource(process, Kind::kProcess, id == 0 ? process.pid : id, user_only);
}

Nanos ClockSource::read() const {
  if (kind_ == Kind::kSystem) return viewer_->kernel.clock.now() + value_;
  const Container& container = viewer_->container;
  const auto id = static_cast<Pid>(value_);
  CpuUsage usage;
  if (kind_ == Kind::kThread) {
    if (const Task* task = container.find_task(id)) usage = task->usage;
  } else if (const Process* process = container.find_process(id)) {
    usage = process->usage();
  }
  return user_only_ ? usage.user : usage.total();
}

Nanos ClockSource::earliest_time_of(Nanos value) const {
  if (value == kNever) return kNever;
  // Processor time never outruns the clock. Linux too looks at it only once per tick.
  const Nanos left = value - read();
  return viewer_->kernel.clock.after(counts_cpu_time() && left > 0 ? std::max(left, kMillisecond)
                                                                   : left);
}

}  // namespace norn::kernel
