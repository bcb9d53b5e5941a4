#include "kernel/sched/futex.h"

#include <linux/futex.h>

#include "kernel/kernel.h"
#include "kernel/mm/address_space.h"
#include "kernel/task/container.h"
#include "kernel/task/task_core.h"

namespace norn::kernel {
namespace {

// Gives the word to the first waiter, or frees it.
Status hand_over(Task& task, GuestPtr<u32> word, Futexes::Key key, u32 flags) {
  Futexes& futexes = *task.kernel().futexes;
  const Task* heir = futexes.first_waiter(key);
  TRY(task.memory().store(word, flags | (heir == nullptr ? 0 : heir->tid | FUTEX_WAITERS)));
  futexes.wake(key, 1);
  return {};
}

void abandon(Task& task, GuestPtr<u32> word, bool is_pi, bool is_pending) {
  const u32 value = task.memory().load(word).value_or(FUTEX_TID_MASK);
  const u32 owner = value & FUTEX_TID_MASK;
  const bool owned = owner == static_cast<u32>(task.tid);
  // A task that died between releasing a futex and waking its waiter still owes that.
  if (!owned && (!is_pending || is_pi || owner != 0)) return;
  Result<Futexes::Key> key = Futexes::key_of(task, word, false);
  if (!key.ok()) return;
  if (is_pi) return hand_over(task, word, key.value(), FUTEX_OWNER_DIED).ignore();
  if (owned) task.memory().store(word, (value & FUTEX_WAITERS) | FUTEX_OWNER_DIED).ignore();
  task.kernel().futexes->wake(key.value(), 1);
}

}  // namespace

Result<Futexes::Key> Futexes::key_of(Task& task, GuestPtr<u32> word, bool is_private) {
  if (word.address % sizeof(u32) != 0) return Errno{EINVAL};
  if (word.address >= machine::kUserAddresses.end) return Errno{EFAULT};
  if (!is_private) {
    const Mapping* mapping = task.space().find(word.address);
    if (mapping == nullptr || mapping->protection == 0) return Errno{EFAULT};
    if (mapping->shared) {
      return Key{true, static_cast<u32>(mapping->backing->blob->id()),
                 mapping->offset + word.address - mapping->range.start};
    }
  }
  return Key{false, static_cast<u32>(task.space().id()), word.address};
}

Status Futexes::wait(Task& task, Key key, Nanos deadline, u32 bits) {
  Sleeper sleeper{task, bits};
  sleeper.entry = sleepers_.emplace(key, &sleeper);
  Status slept;
  while (!sleeper.woken && slept.ok()) slept = task.sleep(deadline);
  if (sleeper.woken) return {};
  sleepers_.erase(sleeper.entry);
  return slept;
}

int Futexes::wake(Key key, int count, u32 bits) {
  int woken = 0;
  for (auto it = sleepers_.lower_bound(key);
       woken < count && it != sleepers_.end() && it->first == key;) {
    Sleeper& sleeper = *it->second;
    if ((sleeper.bits & bits) == 0) {
      ++it;
      continue;
    }
    it = sleepers_.erase(it);
    sleeper.woken = true;
    sleeper.task.wake();
    ++woken;
  }
  return woken;
}

int Futexes::requeue(Key from, Key to, int count) {
  const int moving = static_cast<int>(std::min<size_t>(count, sleepers_.count(from)));
  for (int i = 0; i < moving && from != to; ++i) {
    const auto first = sleepers_.lower_bound(from);
    Sleeper* sleeper = first->second;
    sleepers_.erase(first);
    sleeper->entry = sleepers_.emplace(to, sleeper);
  }
  return moving;
}

Task* Futexes::first_waiter(Key key) const {
  const auto first = sleepers_.lower_bound(key);
  return first != sleepers_.end() && first->first == key ? &first->second->task : nullptr;
}

Status lock_pi_futex(Task& task, GuestPtr<u32> word, Futexes::Key key, Nanos deadline, bool wait) {
  const u32 value = TRY(task.memory().load(word));
  const auto owner = static_cast<Pid>(value & FUTEX_TID_MASK);
  if (owner == task.tid) return Errno{EDEADLK};
  if (owner == 0) return task.memory().store(word, (value & FUTEX_OWNER_DIED) | task.tid);
  if (task.container().find_task(owner) == nullptr) return Errno{ESRCH};
  if (!wait) return Errno{EAGAIN};
  TRY(task.memory().store(word, value | FUTEX_WAITERS));
  const Status waited = task.kernel().futexes->wait(task, key, deadline);
  return waited.error() == kRestart ? kAlwaysRestart : waited;
}

Status unlock_pi_futex(Task& task, GuestPtr<u32> word, Futexes::Key key) {
  const u32 value = TRY(task.memory().load(word));
  if (static_cast<Pid>(value & FUTEX_TID_MASK) != task.tid) return Errno{EPERM};
  return hand_over(task, word, key, 0);
}

void abandon_robust_futexes(Task& task) {
  struct Head {
    u64 first;
    u64 word_offset;
    u64 pending;
  };
  const GuestPtr<u64> list = std::exchange(task.core->robust_list, {});
  if (!list) return;
  Result<Head> loaded = task.memory().load(list.as<Head>());
  if (!loaded.ok()) return;
  const Head head = loaded.value();
  // The lowest bit of each link says whether that futex inherits priority.
  const auto visit = [&](u64 link, bool is_pending) {
    abandon(task, {(link & ~u64{1}) + head.word_offset}, (link & 1) != 0, is_pending);
  };
  u64 link = head.first;
  for (int count = 0; count < ROBUST_LIST_LIMIT && (link & ~u64{1}) != list.address; ++count) {
    const u64 next = task.memory().load(GuestPtr<u64>{link & ~u64{1}}).value_or(list.address);
    if (link != head.pending) visit(link, false);
    link = next;
  }
  if (head.pending != 0) visit(head.pending, true);
}

}  // namespace norn::kernel
