#include "kernel/sched/holds.h"

#include <algorithm>

#include "kernel/kernel.h"
#include "kernel/mm/address_space.h"
#include "kernel/sched/scheduler.h"
#include "kernel/task/task_core.h"

namespace norn::kernel {
namespace {

void load_early(Task& task) {
  const auto access = task.kernel().machine.splittable_access(task.space().id(), task.cpu);
  TaskCore::EarlyLoad load;
  if (!access || access->size > load.bytes.size()) return;
  load.address = access->address;
  load.size = access->size;
  if (task.memory().read(load.address, load.bytes.data(), load.size).ok()) {
    task.core->early_load = load;
  }
}

}  // namespace

Holds::Active::Active(Holds& holds, const timeline::Hold& rule)
    : rule(rule), limit(holds.kernel_.clock, [&holds, this] { holds.release(*this); }) {}

void Holds::add(const timeline::Hold& hold) {
  active_.emplace_back(*this, hold);
  arm();
}

void Holds::arm() {
  std::vector<Location> stops;
  for (const Active& hold : active_) {
    if (hold.waiting.size() < hold.rule.capacity) stops.push_back(hold.rule.site);
  }
  kernel_.machine.set_stops(stops);
}

void Holds::arrive(Task& task) {
  task.core->pass_stop = true;
  const Location here = kernel_.machine.location_of(task.space().id(), task.cpu.rip);
  for (Active& hold : active_) {
    if (hold.rule.site != here || hold.waiting.size() >= hold.rule.capacity) continue;
    if (hold.rule.skip == 0) return wait_in(hold, task);
    --hold.rule.skip;
  }
}

void Holds::wait_in(Active& hold, Task& task) {
  if (hold.rule.split) load_early(task);
  hold.waiting.push_back(&task);
  const auto gathered = static_cast<u32>(hold.waiting.size());
  most_gathered = std::max(most_gathered, gathered);
  if (gathered == hold.rule.capacity) arm();
  if (gathered == 1) hold.limit.set(kernel_.clock.after(std::max<Nanos>(hold.rule.limit, 0)));
  if (gathered == hold.rule.gather) hold.limit.set(kernel_.clock.now());

  // To its program, a held thread is merely not being scheduled, so only death ends the wait.
  const auto holder = [&] {
    return std::ranges::find_if(
        active_, [&](const Active& other) { return std::ranges::count(other.waiting, &task) > 0; });
  };
  while (holder() != active_.end()) {
    if (task.core->dying) return static_cast<void>(std::erase(holder()->waiting, &task));
    kernel_.scheduler->block(Task::State::kSleeping);
  }
}

void Holds::release(Active& hold) {
  for (Task* task : hold.waiting) {
    if (hold.rule.singly && task->state == Task::State::kSleeping) {
      kernel_.scheduler->give_turn(*task);
    } else {
      task->wake();
    }
  }
  active_.remove_if([&](const Active& other) { return &other == &hold; });
  arm();
}

}  // namespace norn::kernel
