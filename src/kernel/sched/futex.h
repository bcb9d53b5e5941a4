#pragma once

#include <compare>
#include <map>

#include "kernel/abi/types.h"

namespace norn::kernel {

class Task;

// The tasks that sleep on futex words, in order of arrival.
class Futexes : Pinned {
 public:
  // A word, named so that every mapping of it agrees.
  struct Key {
    bool in_blob = false;
    u32 owner = 0;  // The blob, or the address space.
    u64 offset = 0;

    auto operator<=>(const Key&) const = default;
  };
  static constexpr u32 kAnyBit = ~u32{0};

  static Result<Key> key_of(Task& task, GuestPtr<u32> word, bool is_private);

  // Succeeds only if `wake` chose this task.
  Status wait(Task& task, Key key, Nanos deadline, u32 bits = kAnyBit);
  int wake(Key key, int count, u32 bits = kAnyBit);
  int requeue(Key from, Key to, int count);
  // Who `wake` would choose first, or null.
  Task* first_waiter(Key key) const;

 private:
  struct Sleeper;
  using Sleepers = std::multimap<Key, Sleeper*>;
  struct Sleeper {
    Task& task;
    u32 bits;
    Sleepers::iterator entry;
    bool woken = false;
  };

  Sleepers sleepers_;
};

// Priority-inheriting futexes. There are no priorities to inherit, but the ownership protocol
// holds.
Status lock_pi_futex(Task& task, GuestPtr<u32> word, Futexes::Key key, Nanos deadline, bool wait);
Status unlock_pi_futex(Task& task, GuestPtr<u32> word, Futexes::Key key);

// For exit and execve: marks the robust futexes that the task holds, and wakes their waiters.
void abandon_robust_futexes(Task& task);

}  // namespace norn::kernel
