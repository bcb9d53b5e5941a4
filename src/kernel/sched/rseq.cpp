#include "kernel/sched/rseq.h"

#include <linux/rseq.h>

#include "kernel/signal/send.h"
#include "kernel/task/task_core.h"

namespace norn::kernel {
namespace {

constexpr u32 kAreaBytes = 32;

struct ProcessorIds {
  u32 at_start;
  i32 current;
};

Status publish_processor(Task& task, u64 area) {
  const u32 processor = current_processor(task);
  return task.memory().store(GuestPtr<ProcessorIds>{area},
                             {processor, static_cast<i32>(processor)});
}

Status leave_sequence(Task& task) {
  if (std::exchange(task.core->rseq.migrated, false))
    TRY(publish_processor(task, task.core->rseq.address));
  const GuestPtr<u64> pointer{task.core->rseq.address + offsetof(struct rseq, rseq_cs)};
  const GuestPtr<rseq_cs> descriptor{TRY(task.memory().load(pointer))};
  if (!descriptor) return {};
  const rseq_cs sequence = TRY(task.memory().load(descriptor));
  TRY(task.memory().store(pointer, 0));
  if (task.cpu.rip - sequence.start_ip >= sequence.post_commit_offset) return {};
  const u32 signature = TRY(task.memory().load(GuestPtr<u32>{sequence.abort_ip - sizeof(u32)}));
  if (signature != task.core->rseq.signature) return Errno{EINVAL};
  task.cpu.rip = sequence.abort_ip;
  task.core->early_load.reset();
  return {};
}

}  // namespace

u32 current_processor(const Task& task) { return __builtin_ctzll(task.hints.affinity); }

void set_affinity(Task& task, u64 mask) {
  task.hints.affinity = mask;
  task.core->rseq.interrupted = task.core->rseq.migrated = true;
}

Status register_rseq(Task& task, GuestBytes area, u32 size, int flags, u32 signature) {
  auto& rseq = task.core->rseq;
  if ((flags & ~RSEQ_FLAG_UNREGISTER) != 0 || size != kAreaBytes) return Errno{EINVAL};
  if (rseq.address != 0 || flags != 0) {
    if (rseq.address == 0 || rseq.address != area.address) return Errno{EINVAL};
    if (rseq.signature != signature) return Errno{EPERM};
    if (flags == 0) return Errno{EBUSY};
    rseq = {};
    return task.memory().store(area.as<ProcessorIds>(), {0, RSEQ_CPU_ID_UNINITIALIZED});
  }
  if (area.address % kAreaBytes != 0) return Errno{EINVAL};
  TRY(publish_processor(task, area.address));
  rseq = {area.address, signature};
  return {};
}

void abort_rseq(Task& task) {
  task.core->rseq.interrupted = false;
  if (task.core->rseq.address != 0 && !leave_sequence(task).ok()) {
    task.core->rseq = {};
    force_signal(task, make_signal_info(SIGSEGV));
  }
}

}  // namespace norn::kernel
