#include <climits>

#include "kernel/ipc/namespace.h"
#include "kernel/ipc/poll.h"
#include "kernel/syscalls/families.h"

namespace norn::kernel {
namespace {

// The commands that ask for an object's status: by id, by index, and by index with no check.
struct StatCommands {
  int by_index;
  int any_by_index;

  bool has(int command) const {
    return command == IPC_STAT || command == by_index || command == any_by_index;
  }
};
constexpr StatCommands kSegmentStat{SHM_STAT, SHM_STAT_ANY};
constexpr StatCommands kSemaphoreStat{SEM_STAT, SEM_STAT_ANY};
constexpr StatCommands kQueueStat{MSG_STAT, MSG_STAT_ANY};

template <class T>
Result<int> store_status(Task& task, const SysvTable<T>& table, int id, int command,
                         StatCommands commands, u64 out) {
  const auto object = TRY(command == IPC_STAT ? table.find(id) : table.find_by_index(id));
  if (command != commands.any_by_index) TRY(object->check_access(task, SysvObject::kRead));
  TRY(task.memory().store(GuestPtr<decltype(object->status())>{out}, object->status()));
  return command == IPC_STAT ? 0 : object->id;
}

template <class T, class Info>
Result<int> store_info(Task& task, const SysvTable<T>& table, u64 out, const Info& info) {
  TRY(task.memory().store(GuestPtr<Info>{out}, info));
  return table.highest_index();
}

template <class T>
Result<int> remove(Task& task, SysvTable<T>& table, int id) {
  const auto object = TRY(table.find(id));
  TRY(object->check_owner(task));
  table.remove(*object);
  return 0;
}

Result<int> sys_shmget(Task& task, key_t key, size_t size, int flags) {
  return ipc_of(task).segments.get(task, key, size, flags);
}

Result<u64> sys_shmat(Task& task, int id, GuestBytes address, int flags) {
  return TRY(ipc_of(task).segments.find(id))->attach(task, address.address, flags);
}

Status sys_shmdt(Task& task, GuestBytes address) {
  return SharedSegment::detach(task, address.address);
}

Status change_segment(Task& task, SharedSegment& segment, int command, GuestBytes argument) {
  switch (command) {
    case IPC_SET:
      return segment.set_permissions(task,
                                     TRY(task.memory().load(argument.as<shmid_ds>())).shm_perm);
    case IPC_RMID:
      TRY(segment.check_owner(task));
      segment.doom(task);
      return {};
    case SHM_LOCK:
    case SHM_UNLOCK:
      // Nothing is ever swapped out.
      TRY(segment.check_owner(task));
      segment.permissions.mode &= ~SHM_LOCKED;
      if (command == SHM_LOCK) segment.permissions.mode |= SHM_LOCKED;
      return {};
    default:
      return Errno{EINVAL};
  }
}

Result<int> sys_shmctl(Task& task, int id, int command, GuestBytes argument) {
  const auto& table = ipc_of(task).segments;
  if (id < 0) return Errno{EINVAL};
  if (kSegmentStat.has(command)) {
    return store_status(task, table, id, command, kSegmentStat, argument.address);
  }
  if (command == IPC_INFO) {
    constexpr u64 kUnlimited = ULONG_MAX - (1 << 24);
    constexpr u64 kCount = SharedSegment::kCountMax;
    return store_info(task, table, argument.address,
                      shminfo{kUnlimited, 1, kCount, kCount, kUnlimited});
  }
  if (command == SHM_INFO) {
    shm_info usage{static_cast<int>(table.by_index().size())};
    for (const auto& [index, segment] : table.by_index()) {
      usage.shm_tot += page_up(segment->size()) / kPageSize;
    }
    return store_info(task, table, argument.address, usage);
  }
  TRY(change_segment(task, *TRY(table.find(id)), command, argument));
  return 0;
}

Result<int> sys_semget(Task& task, key_t key, int size, int flags) {
  if (size < 0 || size > SemaphoreSet::kSizeMax) return Errno{EINVAL};
  return ipc_of(task).semaphore_sets.get(task, key, size, flags);
}

Status sys_semtimedop(Task& task, int id, GuestPtr<sembuf> in, u32 count,
                      GuestPtr<timespec> timeout) {
  if (count > SemaphoreSet::kOperationsMax) return Errno{E2BIG};
  if (count == 0) return Errno{EINVAL};
  std::vector<sembuf> operations(count);
  TRY(task.memory().read(in.address, operations.data(), count * sizeof(sembuf)));
  const Nanos deadline = TRY(deadline_after(task, timeout));
  const auto set = TRY(ipc_of(task).semaphore_sets.find(id));
  return set->operate(task, operations, deadline);
}

Status sys_semop(Task& task, int id, GuestPtr<sembuf> operations, u32 count) {
  return sys_semtimedop(task, id, operations, count, {});
}

seminfo describe_semaphores(const SysvTable<SemaphoreSet>& table, bool with_usage) {
  constexpr int kTotal = SemaphoreSet::kCountMax * SemaphoreSet::kSizeMax;
  seminfo info{.semmap = kTotal,
               .semmni = SemaphoreSet::kCountMax,
               .semmns = kTotal,
               .semmnu = kTotal,
               .semmsl = SemaphoreSet::kSizeMax,
               .semopm = SemaphoreSet::kOperationsMax,
               .semume = SemaphoreSet::kOperationsMax,
               .semusz = 20,
               .semvmx = SemaphoreSet::kValueMax,
               .semaem = SemaphoreSet::kValueMax};
  if (!with_usage) return info;
  info.semusz = static_cast<int>(table.by_index().size());
  info.semaem = 0;
  for (const auto& [index, set] : table.by_index()) info.semaem += static_cast<int>(set->size());
  return info;
}

Result<int> read_semaphores(Task& task, const SemaphoreSet& set, u32 index, int command, u64 out) {
  TRY(set.check_access(task, SysvObject::kRead));
  if (command == GETALL) {
    std::vector<u16> values(set.size());
    for (size_t i = 0; i < set.size(); ++i) values[i] = set.at(i).value;
    TRY(task.memory().write(out, values.data(), values.size() * sizeof(u16)));
    return 0;
  }
  if (index >= set.size()) return Errno{EINVAL};
  if (command == GETVAL) return set.at(index).value;
  if (command == GETPID) return set.at(index).last_user;
  return set.count_sleepers(index, command == GETZCNT);
}

Status change_semaphores(Task& task, SemaphoreSet& set, u32 index, int command, u64 argument) {
  if (command == IPC_SET) {
    return set.set_permissions(task,
                               TRY(task.memory().load(GuestPtr<semid_ds>{argument})).sem_perm);
  }
  if (command != SETALL && (command != SETVAL || index >= set.size())) return Errno{EINVAL};
  TRY(set.check_access(task, SysvObject::kWrite));
  if (command == SETVAL) {
    const u16 value = std::min<u32>(argument, UINT16_MAX);
    return set.assign(task, index, {&value, 1});
  }
  std::vector<u16> values(set.size());
  TRY(task.memory().read(argument, values.data(), values.size() * sizeof(u16)));
  return set.assign(task, 0, values);
}

Result<int> sys_semctl(Task& task, int id, int index, int command, u64 argument) {
  auto& table = ipc_of(task).semaphore_sets;
  if (id < 0) return Errno{EINVAL};
  if (kSemaphoreStat.has(command)) {
    return store_status(task, table, id, command, kSemaphoreStat, argument);
  }
  switch (command) {
    case IPC_INFO:
    case SEM_INFO:
      return store_info(task, table, argument, describe_semaphores(table, command == SEM_INFO));
    case IPC_RMID:
      return remove(task, table, id);
    case GETALL:
    case GETVAL:
    case GETPID:
    case GETNCNT:
    case GETZCNT:
      return read_semaphores(task, *TRY(table.find(id)), index, command, argument);
    default:
      TRY(change_semaphores(task, *TRY(table.find(id)), index, command, argument));
      return 0;
  }
}

Result<int> sys_msgget(Task& task, key_t key, int flags) {
  return ipc_of(task).message_queues.get(task, key, 0, flags);
}

// A message is its type and then its text.
Status sys_msgsnd(Task& task, int id, GuestPtr<long> in, size_t size, int flags) {
  const long type = TRY(task.memory().load(in));
  if (type < 1 || size > MessageQueue::kMessageBytesMax) return Errno{EINVAL};
  constexpr u64 kMessageBytes = 128;
  MessageQueue::Message message{
      type, {task.kernel(), ENOMEM}, TRY(Charge::take(task.kernel(), kMessageBytes, ENOMEM))};
  IoBuffer text = TRY(IoBuffer::of(task.memory(), (in + 1).as<u8>(), size));
  TRY(message.text.append_all(text, size));
  const auto queue = TRY(ipc_of(task).message_queues.find(id));
  return queue->send(task, std::move(message), flags);
}

Result<size_t> sys_msgrcv(Task& task, int id, GuestPtr<long> out, i64 room, long type, int flags) {
  if (room < 0) return Errno{EINVAL};
  if ((flags & MSG_COPY) != 0) return Errno{ENOSYS};  // Only for checkpoint and restore.
  const auto queue = TRY(ipc_of(task).message_queues.find(id));
  const MessageQueue::Message message = TRY(queue->receive(task, type, room, flags));
  const size_t size = std::min<size_t>(room, message.text.size());
  TRY(task.memory().store(out, message.type));
  IoBuffer text = TRY(IoBuffer::of(task.memory(), (out + 1).as<u8>(), size));
  TRY(message.text.peek_all(text, 0, size));
  return size;
}

msginfo describe_queues(const SysvTable<MessageQueue>& table, bool with_usage) {
  msginfo info{.msgmax = MessageQueue::kMessageBytesMax,
               .msgmnb = MessageQueue::kDefaultCapacityBytes,
               .msgmni = MessageQueue::kCountMax,
               .msgssz = 16,
               .msgseg = UINT16_MAX};
  if (!with_usage) return info;
  for (const auto& [index, queue] : table.by_index()) {
    ++info.msgpool;
    info.msgmap += static_cast<int>(queue->status().msg_qnum);
    info.msgtql += static_cast<int>(queue->status().msg_cbytes);
  }
  return info;
}

Result<int> sys_msgctl(Task& task, int id, int command, GuestPtr<msqid_ds> argument) {
  auto& table = ipc_of(task).message_queues;
  if (id < 0) return Errno{EINVAL};
  if (kQueueStat.has(command)) {
    return store_status(task, table, id, command, kQueueStat, argument.address);
  }
  if (command == IPC_INFO || command == MSG_INFO) {
    return store_info(task, table, argument.address, describe_queues(table, command == MSG_INFO));
  }
  if (command == IPC_RMID) return remove(task, table, id);
  if (command != IPC_SET) return Errno{EINVAL};
  const msqid_ds wanted = TRY(task.memory().load(argument));
  TRY(TRY(table.find(id))->set_status(task, wanted));
  return 0;
}

constexpr Syscall kCalls[] = {
    row<sys_shmget>(SYS_shmget),
    row<sys_shmat>(SYS_shmat),
    row<sys_shmdt>(SYS_shmdt),
    row<sys_shmctl>(SYS_shmctl),
    row<sys_semget>(SYS_semget),
    row<sys_semop>(SYS_semop),
    row<sys_semtimedop>(SYS_semtimedop),
    row<sys_semctl>(SYS_semctl),
    row<sys_msgget>(SYS_msgget),
    row<sys_msgsnd>(SYS_msgsnd),
    row<sys_msgrcv>(SYS_msgrcv, "No MSG_COPY"),
    row<sys_msgctl>(SYS_msgctl),
};

}  // namespace

SyscallFamily sysv_calls() { return kCalls; }

}  // namespace norn::kernel
