#include "kernel/sched/futex.h"

#include <fmt/core.h>
#include <linux/futex.h>

#include "kernel/kernel.h"
#include "kernel/sched/rseq.h"
#include "kernel/syscalls/families.h"
#include "kernel/task/container.h"
#include "kernel/task/task_core.h"
#include "kernel/task/trace.h"

namespace norn::kernel {
namespace {

using Key = Futexes::Key;

Result<Nanos> load_deadline(Task& task, GuestPtr<timespec> timeout, int command, bool realtime) {
  if (!timeout) return kNever;
  const Nanos time = TRY(to_nanos(TRY(task.memory().load(timeout))));
  if (command == FUTEX_WAIT) return task.clock().after(time);
  if (time == kNever) return kNever;
  return time - (realtime || command == FUTEX_LOCK_PI ? Clock::kEpoch : Clock::kUptime);
}

Result<int> wait(Task& task, GuestPtr<u32> word, Key key, u32 expected, Nanos deadline, u32 bits) {
  if (bits == 0) return Errno{EINVAL};
  if (TRY(task.memory().load(word)) != expected) return Errno{EAGAIN};
  const Status waited = task.kernel().futexes->wait(task, key, deadline, bits);
  if (waited.error() == kRestart && deadline != kNever) return Errno{EINTR};
  TRY(waited);
  return 0;
}

// Changes the word as FUTEX_WAKE_OP's encoded operation says, and returns its comparison.
Result<bool> apply_operation(Task& task, GuestPtr<u32> word, u32 encoded) {
  const auto twelve_bits = [encoded](int shift) {
    return static_cast<i32>(encoded << (20 - shift)) >> 20;
  };
  u32 operand = twelve_bits(12);
  if ((encoded >> 28 & FUTEX_OP_OPARG_SHIFT) != 0) operand = 1U << (operand & 31);
  const u32 old = TRY(task.memory().load(word));
  const std::array results{operand, old + operand, old | operand, old & ~operand, old ^ operand};
  const i32 left = static_cast<i32>(old);
  const i32 right = twelve_bits(0);
  const std::array comparisons{left == right, left != right,  (left < right),
                               left <= right, (left > right), left >= right};
  const u32 operation = encoded >> 28 & 7;
  const u32 comparison = encoded >> 24 & 15;
  if (operation >= results.size()) return Errno{ENOSYS};
  TRY(task.memory().store(word, results[operation]));
  if (comparison >= comparisons.size()) return Errno{ENOSYS};
  return comparisons[comparison];
}

Result<int> sys_futex(Task& task, GuestPtr<u32> word, int operation, int value,
                      u64 timeout_or_count, GuestPtr<u32> other_word, u32 third) {
  const int command = operation & FUTEX_CMD_MASK;
  const bool realtime = (operation & FUTEX_CLOCK_REALTIME) != 0;
  const bool is_private = (operation & FUTEX_PRIVATE_FLAG) != 0;
  const bool waits = command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET ||
                     command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2;
  const Nanos deadline =
      waits ? TRY(load_deadline(task, {timeout_or_count}, command, realtime)) : kNever;
  if (command == FUTEX_WAIT_REQUEUE_PI || command == FUTEX_CMP_REQUEUE_PI) {
    return task.unsupported("futex requeueing with priority inheritance", ENOSYS);
  }
  if (realtime && command != FUTEX_WAIT_BITSET && command != FUTEX_LOCK_PI2) return Errno{ENOSYS};

  Futexes& futexes = *task.kernel().futexes;
  const Key key = TRY(Futexes::key_of(task, word, is_private));
  const int count = static_cast<int>(timeout_or_count);
  switch (command) {
    case FUTEX_WAIT:
      return wait(task, word, key, value, deadline, Futexes::kAnyBit);
    case FUTEX_WAIT_BITSET:
      return wait(task, word, key, value, deadline, third);
    case FUTEX_WAKE:
      return futexes.wake(key, std::max(value, 1));
    case FUTEX_WAKE_BITSET:
      if (third == 0) return Errno{EINVAL};
      return futexes.wake(key, std::max(value, 1), third);
    case FUTEX_REQUEUE:
    case FUTEX_CMP_REQUEUE: {
      if (value < 0 || count < 0) return Errno{EINVAL};
      const Key other = TRY(Futexes::key_of(task, other_word, is_private));
      if (command == FUTEX_CMP_REQUEUE && TRY(task.memory().load(word)) != third)
        return Errno{EAGAIN};
      const int woken = futexes.wake(key, value);
      return woken + futexes.requeue(key, other, count);
    }
    case FUTEX_WAKE_OP: {
      const Key other = TRY(Futexes::key_of(task, other_word, is_private));
      const bool wake_other = TRY(apply_operation(task, other_word, third));
      const int woken = futexes.wake(key, std::max(value, 1));
      return woken + (wake_other ? futexes.wake(other, std::max(count, 1)) : 0);
    }
    case FUTEX_LOCK_PI:
    case FUTEX_LOCK_PI2:
    case FUTEX_TRYLOCK_PI:
      TRY(lock_pi_futex(task, word, key, deadline, waits));
      return 0;
    case FUTEX_UNLOCK_PI:
      TRY(unlock_pi_futex(task, word, key));
      return 0;
    default:
      return Errno{ENOSYS};
  }
}

Status sys_set_robust_list(Task& task, GuestPtr<u64> head, size_t size) {
  if (size != sizeof(robust_list_head)) return Errno{EINVAL};
  task.core->robust_list = head;
  return {};
}

Status sys_get_robust_list(Task& task, Pid tid, GuestPtr<u64> head, GuestPtr<size_t> size) {
  const Task& target = *TRY(find_target_task(task, tid));
  if (!may_inspect(task, target)) return Errno{EPERM};
  TRY(task.memory().store(size, sizeof(robust_list_head)));
  return task.memory().store(head, target.core->robust_list.address);
}

constexpr std::array kCalls{
    row<sys_futex>(SYS_futex, "No requeueing onto priority-inheriting futexes"),
    row<sys_set_robust_list>(SYS_set_robust_list),
    row<sys_get_robust_list>(SYS_get_robust_list),
    row<register_rseq>(SYS_rseq),
};

}  // namespace

SyscallFamily futex_calls() { return kCalls; }

}  // namespace norn::kernel
