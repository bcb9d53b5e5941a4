#pragma once

#include <sys/shm.h>

#include <vector>

#include "kernel/ipc/sysv_object.h"
#include "kernel/mm/mapping.h"

namespace norn::kernel {

// A System V shared memory segment.
class SharedSegment : public SysvObject, public std::enable_shared_from_this<SharedSegment> {
 public:
  static constexpr size_t kCountMax = 4096;  // kernel.shmmni.

  static Result<std::shared_ptr<SharedSegment>> create(Task& task, u64 size, int flags);
  SharedSegment(Task& creator, Charge charge, u64 size);

  u64 size() const { return size_; }
  shmid_ds status() const;

  Result<u64> attach(Task& task, u64 address, int flags);
  static Status detach(Task& task, u64 address);
  // IPC_RMID. The segment goes with its last attachment.
  void doom(Task& task);

 private:
  class Attachment;

  // As in Linux, each mapping counts: a forked child's, and each piece of a split one.
  u64 attachment_count() const;

  u64 size_;
  std::shared_ptr<Blob> blob_;
  std::vector<std::weak_ptr<const Backing>> attachments_;
  Pid creator_;
  Pid last_user_ = 0;
  time_t attach_time_ = 0;
  time_t detach_time_ = 0;
};

}  // namespace norn::kernel
