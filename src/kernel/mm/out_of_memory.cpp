#include "kernel/mm/out_of_memory.h"

#include "kernel/mm/address_space.h"
#include "kernel/task/container.h"
#include "kernel/task/exit.h"
#include "kernel/task/task.h"

namespace norn::kernel {

u64 resident_bytes(const Container& container) {
  u64 total = 0;
  for (const auto& [pid, process] : container.processes) {
    const Task* task = process->is_zombie() ? nullptr : process->tasks.front();
    if (task != nullptr && task->shared_space != nullptr)
      total += task->space().resident_estimate_bytes();
  }
  return total;
}

u64 used_memory_bytes(const Kernel& kernel) {
  u64 used = 0;
  for (const auto& container : kernel.containers) used += resident_bytes(*container);
  return page_down(std::min(used, kernel.hardware.memory_bytes / 8 * 7));
}

void kill_if_out_of_memory(Kernel& kernel) {
  constexpr i64 kScoreScale = 1000;
  const u64 limit = kernel.hardware.memory_bytes;
  if (!kernel.machine.uses_more_than(limit)) return;

  Process* victim = nullptr;
  i64 worst = INT64_MIN;
  for (const auto& container : kernel.containers) {
    for (const auto& [pid, process] : container->processes) {
      if (process->is_zombie()) continue;
      if (process->exiting) return;  // Its memory is about to come free.
      const auto used =
          static_cast<i64>(kernel.machine.private_bytes(process->tasks.front()->space().id()));
      const i64 badness = used + process->oom_score_adjust * static_cast<i64>(limit) / kScoreScale;
      if (badness > worst) {
        worst = badness;
        victim = process.get();
      }
    }
  }
  if (victim != nullptr) exit_process(*victim, SIGKILL);
}

}  // namespace norn::kernel
