#pragma once

#include <sys/sem.h>

#include <list>
#include <optional>
#include <span>
#include <vector>

#include "kernel/ipc/sysv_object.h"

namespace norn::kernel {

// A set of System V semaphores.
class SemaphoreSet : public SysvObject {
 public:
  // The defaults of kernel.sem, and SEMVMX.
  static constexpr size_t kCountMax = 32'000;
  static constexpr int kSizeMax = 32'000;
  static constexpr int kOperationsMax = 500;
  static constexpr int kValueMax = 32'767;

  struct Semaphore {
    u16 value = 0;
    Pid last_user = 0;
  };

  static Result<std::shared_ptr<SemaphoreSet>> create(Task& task, u64 size, int flags);
  SemaphoreSet(Charge charge, size_t size) : SysvObject(std::move(charge)), semaphores_(size) {}

  size_t size() const { return semaphores_.size(); }
  const Semaphore& at(size_t index) const { return semaphores_[index]; }
  semid_ds status() const;
  // How many sleep until this semaphore is zero, or else until it rises.
  int count_sleepers(size_t index, bool for_zero) const;

  Status operate(Task& task, std::span<const sembuf> operations, Nanos deadline);
  Status assign(Task& task, size_t first, std::span<const u16> values);
  // Applies the SEM_UNDO adjustments of a process that is exiting.
  void undo(Process& process);

 private:
  struct Request {
    Task& task;
    std::span<const sembuf> operations;
    const sembuf* obstacle = nullptr;
    std::optional<Status> outcome;
  };

  // Does all of the operations or none, and leaves no outcome if the request has to wait.
  void attempt(Request& request);
  // Whoever changes a value completes the requests that it unblocks. A sleeper that only looked
  // when it next ran could miss a value that had come and gone.
  void serve_sleepers();

  std::vector<Semaphore> semaphores_;
  std::map<Pid, std::vector<i16>> adjustments_;
  std::list<Request*> sleepers_;
  time_t operation_time_ = 0;
};

}  // namespace norn::kernel
