#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "kernel/mm/guest_memory.h"
#include "kernel/task/process.h"
#include "kernel/time/clock.h"
#include "timeline/choices.h"
#include "translator/cpu.h"

namespace norn::kernel {

class AddressSpace;
class FdTable;
class FsContext;
struct TaskCore;

// A guest thread.
class Task : Pinned {
 public:
  enum class State : u8 { kRunnable, kSleeping, kStopped, kExited };

  Task(std::shared_ptr<Process> process, Pid tid);
  ~Task();

  Kernel& kernel() const { return process_->kernel; }
  Container& container() const { return process_->container; }
  Process& process() const { return *process_; }
  Clock& clock() const;
  const GuestMemory& memory() const;
  AddressSpace& space() const { return *shared_space; }
  FdTable& files() const { return *shared_files; }
  FsContext& fs() const { return *shared_fs; }

  // Sleeps until `wake`, which may be spurious. Fails with ETIMEDOUT at the deadline, and with
  // kRestart if a handler is due or the task must die. A stop by job control is sat out unseen.
  Status sleep(Nanos deadline = kNever);
  void wake();
  // Sleeps on `queue` until `ready()`, which wins over the errors of `sleep`.
  template <class Ready>
  Status wait(WaitQueue& queue, Nanos deadline, Ready ready, u32 events = kAnyEvent);

  // Names a gap of norn's in the run's report, and returns `error` for the guest.
  Errno unsupported(std::string_view what, int error);
  void fill_random(void* out, size_t size) { entropy_.draw().fill(out, size); }

  translator::Cpu cpu;
  Pid tid;
  const u64 serial;  // Counts the kernel's tasks; never reused.
  State state = State::kRunnable;
  std::string name;
  Credentials credentials;
  ThreadSignals signals;
  CpuUsage usage;
  Nanos start_time = 0;
  i64 current_call = -1;  // The system call that it is in.

  // clone chooses which of these a new task shares.
  std::shared_ptr<AddressSpace> shared_space;
  std::shared_ptr<FdTable> shared_files;
  std::shared_ptr<FsContext> shared_fs;

  // Kept only to be read back: they do not sway the schedule.
  struct SchedulingHints {
    u64 affinity = 0;
    int nice = 0;
    int policy = 0;
    int priority = 0;
    int io_priority = 0;
    u64 timer_slack_ns = 50'000;
  } hints;

  // What only the scheduler and the task's own life cycle touch.
  std::unique_ptr<TaskCore> core;

 private:
  std::shared_ptr<Process> process_;
  timeline::DrawStream entropy_;
};

// Wakes a task when its queue reports one of `events`.
class TaskWaiter final : public Waiter {
 public:
  explicit TaskWaiter(Task& task, u32 events = kAnyEvent) : task_(task), events_(events) {}
  void notify(u32 events) override {
    if ((events & events_) != 0) task_.wake();
  }

 private:
  Task& task_;
  u32 events_;
};

template <class Ready>
Status Task::wait(WaitQueue& queue, Nanos deadline, Ready ready, u32 events) {
  if (ready()) return {};
  TaskWaiter waiter(*this, events);
  queue.add(waiter);
  for (;;) {
    const Status slept = sleep(deadline);
    if (ready()) return {};
    if (!slept.ok()) return slept;
  }
}

}  // namespace norn::kernel
