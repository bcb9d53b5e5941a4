#include "runner/probes.h"

#include "base/heap_scope.h"
#include "kernel/sched/scheduler.h"
#include "runner/thread_report.h"

namespace norn::runner {
namespace {

constexpr size_t kCrashesMax = 4;

}  // namespace

void Probes::on_edge(Location branch, bool taken) {
  // Generated code has no name that lasts, so it would always look new.
  if (branch.content == kNoContent) return;
  if (edges.insert(mix(branch.content, branch.offset * 2 + (taken ? 1 : 0))).second) {
    last_new_edge = world->kernel.instructions;
  }
}

void Probes::on_accesses(std::span<const translator::Access> accesses) {
  profiler.on_accesses(*world->kernel.scheduler->current(), accesses);
}

void Probes::on_call(kernel::Task& task) {
  const HeapScope scope(Heap::kCache);
  profiler.on_call(task);
}

void Probes::on_crash(kernel::Task& task, int signal) {
  if (world->crashes.size() == kCrashesMax) return;
  world->crashes.push_back({task.clock().now(), signal, report_thread(task, unwind)});
}

}  // namespace norn::runner
