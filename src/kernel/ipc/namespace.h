#pragma once

#include "kernel/ipc/message_queue.h"
#include "kernel/ipc/semaphore_set.h"
#include "kernel/ipc/shared_memory.h"
#include "kernel/task/container.h"

namespace norn::kernel {

class PosixQueue;

class IpcNamespace : Pinned {
 public:
  SysvTable<SharedSegment> segments;
  SysvTable<SemaphoreSet> semaphore_sets;
  SysvTable<MessageQueue> message_queues;
  std::map<std::string, std::shared_ptr<PosixQueue>> posix_queues;
};

inline IpcNamespace& ipc_of(const Task& task) { return *task.container().ipc; }

}  // namespace norn::kernel
