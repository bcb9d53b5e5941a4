#include "kernel/task/task.h"

#include "kernel/kernel.h"
#include "kernel/mm/address_space.h"
#include "kernel/sched/scheduler.h"
#include "kernel/signal/deliver.h"
#include "kernel/task/task_core.h"

namespace norn::kernel {

TaskCore::TaskCore(Task& task)
    : sleep_timer(task.clock(), [&task] { task.wake(); }),
      schedule_draws(task.kernel().choices, timeline::DrawKind::kSchedule, task.serial) {}

Task::Task(std::shared_ptr<Process> process, Pid tid)
    : tid(tid),
      serial(++process->kernel.tasks_created),
      start_time(process->kernel.clock.now()),
      process_(std::move(process)),
      entropy_(kernel().choices, timeline::DrawKind::kEntropy, serial) {
  core = std::make_unique<TaskCore>(*this);
}

Task::~Task() = default;

Clock& Task::clock() const { return kernel().clock; }

const GuestMemory& Task::memory() const { return shared_space->memory(); }

Status Task::sleep(Nanos deadline) {
  // A stop may hide a wake-up, so after one the caller must look again.
  const bool was_stopped = settle_signals(*this);
  if (!was_stopped && !is_interrupted(*this) && clock().now() < deadline) {
    core->sleep_timer.set(deadline);
    kernel().scheduler->block(State::kSleeping);
    core->sleep_timer.cancel();
    settle_signals(*this);
  }
  if (is_interrupted(*this)) return kRestart;
  return clock().now() >= deadline ? Errno{ETIMEDOUT} : Status{};
}

void Task::wake() {
  if (state == State::kSleeping) kernel().scheduler->make_runnable(*this);
}

Errno Task::unsupported(std::string_view what, int error) {
  kernel().note_unsupported(what);
  return Errno{error};
}

}  // namespace norn::kernel
