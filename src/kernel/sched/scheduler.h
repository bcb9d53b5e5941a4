#pragma once

#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "kernel/task/task.h"
#include "timeline/timeline.h"

namespace norn::kernel {

// Decides which task's fiber runs. Exactly one does, on one virtual processor.
class Scheduler : Pinned {
 public:
  enum class Halt : u8 { kPaused, kRequested, kDeadlock, kTimeLimit };

  // Linux's own slices are between this and a few times as long.
  static constexpr Nanos kUsualSlice = kMillisecond;

  explicit Scheduler(Kernel& kernel) : kernel_(kernel) {}

  // For the driver. Runs tasks until one is about to execute at or after `pause_at`. Pausing
  // changes nothing that follows.
  Halt run(timeline::Moment pause_at);
  void shuffle(const timeline::Shuffle& policy);
  void prioritize(const timeline::Prioritize& policy);
  void demote_current();
  const std::map<u64, std::unique_ptr<Task>>& tasks() const { return tasks_; }
  Task* current() const { return current_; }

  // `body` runs on the task's own fiber, and the task is destroyed once it has returned.
  void start(std::unique_ptr<Task> task, void (*body)(Task&));
  void make_runnable(Task& task);
  // Ahead of all others, with a whole slice, in the order of these calls.
  void give_turn(Task& task);
  // `run` returns when the current task next stops.
  void request_halt() { halt_requested_ = true; }

  // For the current task.
  void block(Task::State state);
  void yield();
  // It is waiting for another thread without sleeping, so its turn should end sooner.
  void note_spinning() { slice_end_ -= kUsualSlice / 16; }
  // Lets timers, the driver and other tasks have what is due to them. Returns how many
  // instructions may run now, or 0 if anything else ran and the task must look at itself again.
  u64 take_budget();

  Nanos time_limit = kNever;

 private:
  static void enter_fiber(void* task);
  void switch_away();
  Task* pick();
  size_t pick_by_priority() const;
  void begin_turn(Task& task, bool whole_slice);
  void halt(Halt reason);
  void bury();
  bool has_rivals() const { return !runnable_.empty() || !turns_.empty(); }

  Kernel& kernel_;
  std::map<u64, std::unique_ptr<Task>> tasks_;  // By serial.
  std::vector<Task*> runnable_;                 // Without the current one.
  std::deque<Task*> turns_;
  Task* current_ = nullptr;
  Task* finished_ = nullptr;
  void (*body_)(Task&) = nullptr;

  Nanos slice_ = kUsualSlice;
  Nanos slice_end_ = 0;
  bool has_whole_slice_ = false;
  std::optional<u64> priority_seed_;
  u64 lowest_priority_ = 0;
  bool outranked_ = false;

  timeline::Moment pause_at_ = 0;
  Halt halt_ = Halt::kPaused;
  bool halt_requested_ = false;
};

}  // namespace norn::kernel
