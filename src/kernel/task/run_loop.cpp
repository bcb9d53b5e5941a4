#include "kernel/task/run_loop.h"

#include "kernel/event_sink.h"
#include "kernel/kernel.h"
#include "kernel/mm/address_space.h"
#include "kernel/mm/out_of_memory.h"
#include "kernel/sched/holds.h"
#include "kernel/sched/rseq.h"
#include "kernel/sched/scheduler.h"
#include "kernel/signal/deliver.h"
#include "kernel/signal/exceptions.h"
#include "kernel/syscalls/dispatch.h"
#include "kernel/task/container.h"
#include "kernel/task/exit.h"
#include "kernel/task/task_core.h"

namespace norn::kernel {
namespace {

using translator::Exit;

// About what each takes on real hardware. A loop of them then lets time pass at a like pace.
constexpr Nanos kPauseCost = 40;
constexpr Nanos kTimestampCost = 10;

void charge(Task& task, Nanos time) {
  task.usage.user += time;
  task.clock().advance(time);
}

void read_timestamp(Task& task) {
  charge(task, kTimestampCost);
  const auto ticks = static_cast<u64>(task.clock().monotonic());
  task.cpu.regs[translator::kRax] = static_cast<u32>(ticks);
  task.cpu.regs[translator::kRdx] = ticks >> 32;
}

void read_random(Task& task, const Exit& exit) {
  u64& target = task.cpu.regs[exit.target];
  if (exit.bytes == sizeof(u32)) target = 0;
  task.fill_random(&target, exit.bytes);
}

void handle(Task& task, const Exit& exit) {
  switch (exit.reason) {
    case Exit::Reason::kBudget:
      return;
    case Exit::Reason::kStop:
      return task.kernel().holds->arrive(task);
    case Exit::Reason::kSyscall:
      return dispatch_syscall(task);
    case Exit::Reason::kPause:
      charge(task, kPauseCost);
      return task.kernel().scheduler->note_spinning();
    case Exit::Reason::kTimestamp:
      return read_timestamp(task);
    case Exit::Reason::kRandom:
      return read_random(task, exit);
    case Exit::Reason::kException:
    case Exit::Reason::kUnsupported:
      return raise_exception(task, exit);
  }
}

void execute(Task& task, u64 budget) {
  Kernel& kernel = task.kernel();
  TaskCore& core = *task.core;
  if (core.early_load) {
    // Only one thread runs, so putting back what was loaded and running the whole instruction
    // equals running its second half.
    kernel.machine.write(task.space().id(), core.early_load->address, core.early_load->bytes.data(),
                         core.early_load->size);
    core.early_load.reset();
  }
  const Exit exit =
      kernel.machine.run(task.space().id(), task.cpu,
                         {budget, std::exchange(core.pass_stop, false), kernel.sink.profiling});
  kernel.instructions += exit.executed;
  charge(task, static_cast<Nanos>(exit.executed));
  handle(task, exit);
}

void live(Task& task) {
  TaskCore& core = *task.core;
  if (core.prologue) std::exchange(core.prologue, nullptr)(task);
  while (!core.dying) {
    if (core.check_signals) {
      deliver_signals(task);
    } else if (core.rseq.interrupted) {
      abort_rseq(task);
    } else if (const u64 until_check = enforce_memory_limit(task.kernel()); !core.dying) {
      if (const u64 budget = task.kernel().scheduler->take_budget()) {
        execute(task, std::min(budget, until_check));
      }
    }
  }
  exit_task(task);
}

}  // namespace

void start_task(std::unique_ptr<Task> task) {
  task->process().tasks.push_back(task.get());
  task->container().tasks[task->tid] = task.get();
  Kernel& kernel = task->kernel();
  Scheduler& scheduler = *kernel.scheduler;
  if (!scheduler.tasks().empty()) {
    kernel.first_rivalry = std::min(kernel.first_rivalry, kernel.instructions);
  }
  scheduler.start(std::move(task), live);
}

}  // namespace norn::kernel
