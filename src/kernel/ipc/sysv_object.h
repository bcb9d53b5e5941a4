#pragma once

#include <sys/ipc.h>

#include <map>
#include <memory>

#include "kernel/ipc/charge.h"
#include "kernel/task/task.h"

namespace norn::kernel {

// What System V's three kinds of object have in common.
struct SysvObject : Pinned {
  // Accesses, in the bits that a mode has for "others".
  static constexpr u32 kRead = 4;
  static constexpr u32 kWrite = 2;
  static constexpr u32 kExecute = 1;

  explicit SysvObject(Charge charge) : charge(std::move(charge)) {}

  void initialize(Task& creator, key_t its_key, int its_id, int flags);
  Status check_access(const Task& task, u32 wanted) const;
  // For IPC_SET and IPC_RMID.
  Status check_owner(const Task& task) const;
  Status set_permissions(Task& task, const ipc_perm& wanted);
  // For sleeping calls, which are never restarted.
  template <class Ready>
  Status await(Task& task, Nanos deadline, Ready ready);

  Charge charge;
  int id = 0;
  ipc_perm permissions{};
  time_t change_time = 0;
  bool removed = false;
  WaitQueue waiters;
};

inline time_t wall_seconds(const Task& task) { return task.clock().realtime() / kSecond; }

template <class Ready>
Status SysvObject::await(Task& task, Nanos deadline, Ready ready) {
  const Status waited = task.wait(waiters, deadline, [&] { return removed || ready(); });
  if (!waited.ok()) return Errno{waited.is(ETIMEDOUT) ? EAGAIN : EINTR};
  return ready() ? Status{} : Errno{EIDRM};
}

// The objects of one kind. An id is an index and a count of the times that indexes have wrapped.
// T has `create(task, size, flags)`, `size()` and `kCountMax`.
template <class T>
class SysvTable {
 public:
  using Ptr = std::shared_ptr<T>;
  static constexpr int kIndexes = 32'768;

  const std::map<int, Ptr>& by_index() const { return objects_; }
  int highest_index() const { return objects_.empty() ? 0 : objects_.rbegin()->first; }

  Result<Ptr> find_by_index(int index) const {
    const auto found = objects_.find(index % kIndexes);
    if (found == objects_.end()) return Errno{EINVAL};
    return found->second;
  }

  Result<Ptr> find(int id) const {
    Ptr object = TRY(find_by_index(id));
    if (object->id != id) return Errno{EINVAL};
    return object;
  }

  // shmget, semget and msgget.
  Result<int> get(Task& task, key_t key, u64 size, int flags) {
    const auto known = by_key_.find(key);
    if (known == by_key_.end()) {
      if (key != IPC_PRIVATE && (flags & IPC_CREAT) == 0) return Errno{ENOENT};
      return add(task, key, size, flags);
    }
    if ((flags & IPC_CREAT) != 0 && (flags & IPC_EXCL) != 0) return Errno{EEXIST};
    const T& object = *known->second;
    if (size > object.size()) return Errno{EINVAL};
    TRY(object.check_access(task, (flags >> 6 | flags >> 3 | flags) & 7));
    return object.id;
  }

  void forget_key(T& object) {
    by_key_.erase(std::exchange(object.permissions.__key, IPC_PRIVATE));
  }

  void remove(T& object) {
    forget_key(object);
    object.removed = true;
    object.waiters.notify();
    objects_.erase(object.id % kIndexes);
  }

 private:
  Result<int> add(Task& task, key_t key, u64 size, int flags) {
    const Ptr object = TRY(T::create(task, size, flags));
    if (objects_.size() >= T::kCountMax) return Errno{ENOSPC};
    do {
      last_id_ = last_id_ == INT32_MAX ? 0 : last_id_ + 1;
    } while (!objects_.try_emplace(last_id_ % kIndexes, object).second);
    object->initialize(task, key, last_id_, flags);
    object->permissions.__seq = last_id_ / kIndexes;
    if (key != IPC_PRIVATE) by_key_.emplace(key, object.get());
    return last_id_;
  }

  std::map<int, Ptr> objects_;
  std::map<key_t, T*> by_key_;
  int last_id_ = -1;
};

}  // namespace norn::kernel
