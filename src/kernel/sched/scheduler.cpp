#include "kernel/sched/scheduler.h"

#include <algorithm>

#include "kernel/kernel.h"
#include "kernel/task/task_core.h"

namespace norn::kernel {
namespace {

// Under priorities, a task that has waited this long runs whatever its own, as Linux would let it.
constexpr Nanos kStarvationLimit = 10 * kMillisecond;
// Drawn priorities lie above this, and those of demoted tasks below.
constexpr u64 kPriorityFloor = u64{1} << 63;

}  // namespace

Scheduler::Halt Scheduler::run(timeline::Moment pause_at) {
  pause_at_ = pause_at;
  if (current_ == nullptr) {
    Task* first = pick();
    if (first == nullptr) return halt_;
  }
  kernel_.machine.switch_to(current_->core->fiber);
  bury();
  return halt_;
}

void Scheduler::halt(Halt reason) {
  halt_ = reason;
  kernel_.machine.switch_to(machine::FiberId::kDriver);
}

void Scheduler::shuffle(const timeline::Shuffle& policy) {
  priority_seed_.reset();
  slice_ = static_cast<Nanos>(std::clamp<u64>(policy.slice_instructions, 1, kUsualSlice));
  slice_end_ = std::min(slice_end_, kernel_.clock.now());
}

void Scheduler::prioritize(const timeline::Prioritize& policy) {
  priority_seed_ = policy.seed;
  slice_ = kUsualSlice;
  lowest_priority_ = kPriorityFloor;
  for (const auto& [serial, task] : tasks_) {
    task->core->priority = mix(policy.seed, serial) | kPriorityFloor;
  }
  outranked_ = true;
}

void Scheduler::demote_current() { slice_end_ = kernel_.clock.now(); }

void Scheduler::start(std::unique_ptr<Task> task, void (*body)(Task&)) {
  Task& started = *tasks_.emplace(task->serial, std::move(task)).first->second;
  body_ = body;
  started.core->fiber = kernel_.machine.create_fiber(enter_fiber, &started);
  started.core->priority = mix(priority_seed_.value_or(0), started.serial) | kPriorityFloor;
  make_runnable(started);
}

void Scheduler::enter_fiber(void* task) {
  Task& self = *static_cast<Task*>(task);
  Scheduler& scheduler = *self.kernel().scheduler;
  scheduler.bury();
  scheduler.body_(self);
  scheduler.finished_ = &self;
  scheduler.block(Task::State::kExited);
}

// A fiber cannot free the stack that it runs on, so the next one does.
void Scheduler::bury() {
  if (finished_ == nullptr) return;
  kernel_.machine.destroy_fiber(finished_->core->fiber);
  tasks_.erase(std::exchange(finished_, nullptr)->serial);
}

void Scheduler::make_runnable(Task& task) {
  task.state = Task::State::kRunnable;
  task.core->runnable_since = kernel_.clock.now();
  runnable_.push_back(&task);
  if (priority_seed_ && current_ != nullptr && task.core->priority > current_->core->priority) {
    outranked_ = true;
  }
}

void Scheduler::give_turn(Task& task) {
  task.state = Task::State::kRunnable;
  turns_.push_back(&task);
  if (!has_whole_slice_) slice_end_ = kernel_.clock.now();
}

void Scheduler::block(Task::State state) {
  current_->state = state;
  ++current_->usage.voluntary_switches;
  switch_away();
}

void Scheduler::yield() { slice_end_ = kernel_.clock.now(); }

u64 Scheduler::take_budget() {
  Clock& clock = kernel_.clock;
  if (clock.next_deadline() <= clock.now()) {
    clock.fire_due();
    return 0;
  }
  const bool outranked = std::exchange(outranked_, false) && !has_whole_slice_;
  const bool expired = clock.now() >= slice_end_;
  if (has_rivals() && (expired || outranked)) {
    // A task that uses up its slice may be spinning on one of lower priority.
    if (expired && priority_seed_) current_->core->priority = --lowest_priority_;
    ++current_->usage.involuntary_switches;
    switch_away();
    return 0;
  }
  if (halt_requested_ || clock.now() >= time_limit || kernel_.instructions >= pause_at_) {
    halt(halt_requested_             ? Halt::kRequested
         : clock.now() >= time_limit ? Halt::kTimeLimit
                                     : Halt::kPaused);
    return 0;
  }
  // An instruction takes one nanosecond.
  const Nanos end =
      std::min({clock.next_deadline(), time_limit, has_rivals() ? slice_end_ : kNever});
  return std::min<u64>(end - clock.now(), pause_at_ - kernel_.instructions);
}

void Scheduler::switch_away() {
  Task& self = *current_;
  kernel_.digest.add(kernel_.instructions);
  kernel_.digest.add(mix(self.serial, self.cpu.rip));
  kernel_.digest.add(self.cpu.regs.data(), sizeof self.cpu.regs);

  const Task* next = pick();
  if (next == &self) return;
  self.core->rseq.interrupted = true;
  ++kernel_.context_switches;
  kernel_.machine.switch_to(next == nullptr ? machine::FiberId::kDriver : next->core->fiber);
  bury();
}

// Sets the current task, letting time pass until there is one. Returns null if the driver's turn
// comes first.
Task* Scheduler::pick() {
  Task* previous = std::exchange(current_, nullptr);
  const bool preempted = previous != nullptr && previous->state == Task::State::kRunnable;
  Clock& clock = kernel_.clock;
  while (halt_requested_ || !has_rivals()) {
    const Nanos next = clock.next_deadline();
    if (halt_requested_ || next == kNever || next > time_limit) {
      halt_ = halt_requested_  ? Halt::kRequested
              : next == kNever ? Halt::kDeadlock
                               : Halt::kTimeLimit;
      if (halt_ == Halt::kTimeLimit) clock.advance(std::max<Nanos>(time_limit - clock.now(), 0));
      if (preempted) make_runnable(*previous);
      return nullptr;
    }
    clock.advance(std::max<Nanos>(next - clock.now(), 0));
    clock.fire_due();
  }

  // Only under priorities may a preempted task turn out to be the one to go on.
  if (preempted && priority_seed_) make_runnable(*previous);
  if (!turns_.empty()) {
    begin_turn(*turns_.front(), true);
    turns_.pop_front();
  } else {
    size_t index = 0;
    if (priority_seed_) {
      index = pick_by_priority();
    } else if (runnable_.size() > 1) {
      Task& drawer = previous != nullptr ? *previous : *runnable_.front();
      index = drawer.core->schedule_draws.draw().below(runnable_.size());
    }
    begin_turn(*runnable_[index], false);
    runnable_[index] = runnable_.back();
    runnable_.pop_back();
  }
  if (preempted && !priority_seed_) make_runnable(*previous);
  return current_;
}

size_t Scheduler::pick_by_priority() const {
  const auto oldest = std::ranges::min_element(
      runnable_, {}, [](const Task* task) { return task->core->runnable_since; });
  if (kernel_.clock.now() - (*oldest)->core->runnable_since > kStarvationLimit) {
    return oldest - runnable_.begin();
  }
  return std::ranges::max_element(runnable_, {},
                                  [](const Task* task) { return task->core->priority; }) -
         runnable_.begin();
}

void Scheduler::begin_turn(Task& task, bool whole_slice) {
  current_ = &task;
  has_whole_slice_ = whole_slice;
  outranked_ = false;
  const bool fixed = whole_slice || priority_seed_;
  const u64 slice = fixed ? kUsualSlice : task.core->schedule_draws.draw().between(1, 2 * slice_);
  slice_end_ = kernel_.clock.after(static_cast<Nanos>(slice));
}

}  // namespace norn::kernel
