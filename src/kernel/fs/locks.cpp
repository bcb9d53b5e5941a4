#include "kernel/fs/locks.h"

#include <sys/file.h>
#include <unistd.h>

#include "kernel/fs/fd_table.h"
#include "kernel/fs/special_inodes.h"
#include "kernel/task/task.h"

namespace norn::kernel {
namespace {

constexpr u64 kEndOfAnyFile = u64{1} << 63;
constexpr Pid kNoPid = -1;  // What F_GETLK says of a lock that an open file owns.
// Each change scans its file's locks, and they live in the state heap. Past this, ENOLCK.
constexpr u64 kLocksMax = 1 << 16;
constexpr int kDeadlockChainMax = 10;  // Linux's MAX_DEADLK_ITERATIONS.

struct Lock {
  const void* owner = nullptr;  // Only ever compared for equality.
  Pid pid = kNoPid;
  short type = F_UNLCK;
  Range range{0, kEndOfAnyFile};
};

// The locks of one kind on one inode, in order of their starts.
class LockList {
 public:
  const Lock* find_conflict(const Lock& wanted) const {
    if (wanted.type == F_UNLCK) return nullptr;
    const auto conflict = std::ranges::find_if(locks_, [&](const Lock& lock) {
      return lock.owner != wanted.owner && lock.range.overlaps(wanted.range) &&
             (lock.type == F_WRLCK || wanted.type == F_WRLCK);
    });
    return conflict == locks_.end() ? nullptr : &*conflict;
  }

  bool holds(const Lock& wanted) const {
    return std::ranges::any_of(locks_, [&](const Lock& lock) {
      return lock.owner == wanted.owner && lock.type == wanted.type;
    });
  }

  // Replaces what its owner held in its range, and merges it with neighbours of its type.
  void apply(Storage& storage, Lock change) {
    const size_t count_before = locks_.size();
    const Range range = change.range;
    std::optional<Lock> before;
    std::optional<Lock> after;
    const size_t erased = std::erase_if(locks_, [&](const Lock& lock) {
      if (lock.owner != change.owner) return false;
      if (lock.type == change.type) {
        if (lock.range.end < range.start || lock.range.start > range.end) return false;
        change.range = {std::min(change.range.start, lock.range.start),
                        std::max(change.range.end, lock.range.end)};
        return true;
      }
      if (!lock.range.overlaps(range)) return false;
      if (lock.range.start < range.start) before.emplace(lock).range.end = range.start;
      if (lock.range.end > range.end) after.emplace(lock).range.start = range.end;
      return true;
    });
    if (before) insert(*before);
    if (change.type != F_UNLCK) insert(change);
    if (after) insert(*after);
    storage.lock_count += locks_.size() - count_before;
    if (erased > 0) changes.notify();
  }

  WaitQueue changes;

 private:
  void insert(const Lock& lock) {
    const auto start_of = [](const Lock& other) { return other.range.start; };
    locks_.insert(std::ranges::upper_bound(locks_, lock.range.start, {}, start_of), lock);
  }

  std::vector<Lock> locks_;
};

}  // namespace

class FileLocks {
 public:
  LockList whole;
  LockList ranges;
};

namespace {

FileLocks& locks_of(Inode& inode) {
  std::shared_ptr<FileLocks>& locks = inode.make_extras().locks;
  if (!locks) locks = std::make_shared<FileLocks>();
  return *locks;
}

bool would_deadlock(const Storage& storage, LockWait wait) {
  for (int step = 0; step < kDeadlockChainMax; ++step) {
    const auto next = std::ranges::find(storage.lock_waits, wait.blocker, &LockWait::owner);
    if (next == storage.lock_waits.end()) return false;
    wait.blocker = (*next)->blocker;
    if (wait.blocker == wait.owner) return true;
  }
  return false;
}

// Sleeps until the list changes. Only locks that processes own take part in deadlock detection.
Status await_change(Task& task, Storage& storage, LockList& list, const Lock& wanted,
                    const Lock& conflict) {
  LockWait wait{wanted.owner, conflict.owner};
  if (wanted.pid != kNoPid) {
    if (would_deadlock(storage, wait)) return Errno{EDEADLK};
    storage.lock_waits.push_back(&wait);
  }
  // Once told of a change, the task no longer counts as waiting, though it has yet to run.
  struct ChangeWaiter final : Waiter {
    ChangeWaiter(Task& task, LockWait& wait) : task(task), wait(wait) {}
    void notify(u32 /*events*/) override {
      wait = {};
      task.wake();
    }
    Task& task;
    LockWait& wait;
  } waiter(task, wait);
  list.changes.add(waiter);
  const Status slept = task.sleep();
  std::erase(storage.lock_waits, &wait);
  return slept;
}

Status acquire(Task& task, Storage& storage, LockList& list, const Lock& wanted, bool waits) {
  while (const Lock* conflict = list.find_conflict(wanted)) {
    if (!waits) return Errno{EAGAIN};
    TRY(await_change(task, storage, list, wanted, *conflict));
  }
  if (wanted.type != F_UNLCK && storage.lock_count >= kLocksMax) return Errno{ENOLCK};
  list.apply(storage, wanted);
  return {};
}

Result<Range> requested_range(Task& task, File& file, const struct flock& request) {
  i64 start = 0;
  if (request.l_whence == SEEK_CUR) {
    start = file.seek(task, 0, SEEK_CUR).value_or(0);
  } else if (request.l_whence == SEEK_END) {
    start = static_cast<i64>(file.path.inode().size());
  } else if (request.l_whence != SEEK_SET) {
    return Errno{EINVAL};
  }
  if (__builtin_add_overflow(start, request.l_start, &start)) return Errno{EOVERFLOW};
  if (start < 0) return Errno{EINVAL};
  const auto from = static_cast<u64>(start);
  if (request.l_len == 0) return Range{from, kEndOfAnyFile};
  if (request.l_len < 0) {
    if (start + request.l_len < 0) return Errno{EINVAL};
    return Range{from + request.l_len, from};
  }
  if (from + request.l_len > kEndOfAnyFile) return Errno{EOVERFLOW};
  return Range{from, from + request.l_len};
}

struct flock describe_conflict(struct flock request, const Lock* conflict) {
  request.l_type = F_UNLCK;
  if (conflict == nullptr) return request;
  const Range range = conflict->range;
  return {.l_type = conflict->type,
          .l_whence = SEEK_SET,
          .l_start = static_cast<off_t>(range.start),
          .l_len = static_cast<off_t>(range.end == kEndOfAnyFile ? 0 : range.size()),
          .l_pid = conflict->pid};
}

}  // namespace

Status lock_whole_file(Task& task, File& file, int operation) {
  Inode& inode = place_of(task, file).inode();
  LockList& list = locks_of(inode).whole;
  const int kind = operation & ~LOCK_NB;
  const short type = kind == LOCK_SH ? F_RDLCK : kind == LOCK_EX ? F_WRLCK : F_UNLCK;
  const Lock wanted{.owner = &file, .type = type};
  if (list.holds(wanted)) return {};
  // A conversion is not atomic: the old lock goes first.
  list.apply(inode.storage(), {.owner = &file});
  return acquire(task, inode.storage(), list, wanted, (operation & LOCK_NB) == 0);
}

Status control_range_lock(Task& task, Fd fd, int command, GuestPtr<struct flock> argument) {
  const FilePtr file = TRY(task.files().find(fd));
  const struct flock request = TRY(task.memory().load(argument));
  Inode& inode = place_of(task, *file).inode();
  const bool by_file = command >= F_OFD_GETLK;
  const bool asks = command == F_GETLK || command == F_OFD_GETLK;
  const Lock wanted{.owner = by_file ? static_cast<void*>(file.get()) : &task.files(),
                    .pid = by_file ? kNoPid : task.process().pid,
                    .type = request.l_type,
                    .range = TRY(requested_range(task, *file, request))};
  const bool locks = wanted.type == F_RDLCK || wanted.type == F_WRLCK;
  if (!locks && (asks || wanted.type != F_UNLCK)) return Errno{EINVAL};
  if (locks && !asks && !(wanted.type == F_RDLCK ? file->readable() : file->writable())) {
    return Errno{EBADF};
  }
  if (by_file && request.l_pid != 0) return Errno{EINVAL};

  LockList& list = locks_of(inode).ranges;
  if (asks) {
    return task.memory().store(argument, describe_conflict(request, list.find_conflict(wanted)));
  }
  TRY(acquire(task, inode.storage(), list, wanted, command == F_SETLKW || command == F_OFD_SETLKW));
  // Another thread may have closed the descriptor meanwhile, and nothing would release the lock.
  if (!by_file && task.files().find(fd).value_or(nullptr) != file) {
    release_locks(inode, wanted.owner);
    return Errno{EBADF};
  }
  return {};
}

void release_locks(Inode& inode, const void* owner) {
  if (inode.extras() == nullptr || !inode.extras()->locks) return;
  FileLocks& locks = *inode.extras()->locks;
  locks.whole.apply(inode.storage(), {.owner = owner});
  locks.ranges.apply(inode.storage(), {.owner = owner});
}

}  // namespace norn::kernel
