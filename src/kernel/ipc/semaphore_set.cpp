#include "kernel/ipc/semaphore_set.h"

namespace norn::kernel {
namespace {

u64 bytes_for(size_t size, size_t adjusting_processes) {
  constexpr u64 kSetBytes = 384;
  constexpr u64 kAdjustmentsBytes = 96;
  return kSetBytes + size * sizeof(SemaphoreSet::Semaphore) +
         adjusting_processes * (kAdjustmentsBytes + size * sizeof(i16));
}

bool is_undone(const sembuf& operation) { return (operation.sem_flg & SEM_UNDO) != 0; }

}  // namespace

Result<std::shared_ptr<SemaphoreSet>> SemaphoreSet::create(Task& task, u64 size, int /*flags*/) {
  if (size == 0) return Errno{EINVAL};
  return std::make_shared<SemaphoreSet>(
      TRY(Charge::take(task.kernel(), bytes_for(size, 0), ENOMEM)), size);
}

semid_ds SemaphoreSet::status() const {
  return {.sem_perm = permissions,
          .sem_otime = operation_time_,
          .sem_ctime = change_time,
          .sem_nsems = size()};
}

int SemaphoreSet::count_sleepers(size_t index, bool for_zero) const {
  return static_cast<int>(std::ranges::count_if(sleepers_, [&](const Request* request) {
    return request->obstacle->sem_num == index && (request->obstacle->sem_op == 0) == for_zero;
  }));
}

void SemaphoreSet::attempt(Request& request) {
  const Pid pid = request.task.process().pid;
  const auto apply = [&](const sembuf& operation, int sign) {
    semaphores_[operation.sem_num].value += sign * operation.sem_op;
    if (is_undone(operation)) {
      i16& adjustment = adjustments_[pid][operation.sem_num];
      adjustment = static_cast<i16>(adjustment - sign * operation.sem_op);
    }
  };
  size_t done = 0;
  for (const sembuf& operation : request.operations) {
    const int value = semaphores_[operation.sem_num].value + operation.sem_op;
    const int adjustment =
        is_undone(operation) ? adjustments_[pid][operation.sem_num] - operation.sem_op : 0;
    if (operation.sem_op == 0 ? value != 0 : value < 0) {
      request.obstacle = &operation;
      if ((operation.sem_flg & IPC_NOWAIT) != 0) request.outcome = Errno{EAGAIN};
      break;
    }
    if (value > kValueMax || !std::in_range<i16>(adjustment)) {
      request.outcome = Errno{ERANGE};
      break;
    }
    apply(operation, 1);
    ++done;
  }
  if (done < request.operations.size()) {
    for (const sembuf& operation : request.operations.first(done)) apply(operation, -1);
    return;
  }
  for (const sembuf& operation : request.operations) semaphores_[operation.sem_num].last_user = pid;
  operation_time_ = wall_seconds(request.task);
  request.outcome = Status{};
}

void SemaphoreSet::serve_sleepers() {
  for (auto next = sleepers_.begin(); next != sleepers_.end();) {
    Request& request = **next;
    attempt(request);
    if (!request.outcome) {
      ++next;
      continue;
    }
    request.task.wake();
    sleepers_.erase(next);
    next = sleepers_.begin();
  }
}

Status SemaphoreSet::operate(Task& task, std::span<const sembuf> operations, Nanos deadline) {
  bool alters = false;
  for (const sembuf& operation : operations) {
    if (operation.sem_num >= size()) return Errno{EFBIG};
    alters |= operation.sem_op != 0;
  }
  TRY(check_access(task, alters ? kWrite : kRead));
  if (std::ranges::any_of(operations, is_undone) && !adjustments_.contains(task.process().pid)) {
    TRY(charge.resize(bytes_for(size(), adjustments_.size() + 1), ENOMEM));
    adjustments_[task.process().pid].resize(size());
  }

  Request request{task, operations};
  attempt(request);
  if (request.outcome) {
    if (request.outcome->ok() && alters) serve_sleepers();
    return *request.outcome;
  }
  sleepers_.push_back(&request);
  const Status waited = await(task, deadline, [&] { return request.outcome.has_value(); });
  if (request.outcome) return *request.outcome;
  sleepers_.remove(&request);
  return waited;
}

Status SemaphoreSet::assign(Task& task, size_t first, std::span<const u16> values) {
  if (std::ranges::max(values) > kValueMax) return Errno{ERANGE};
  for (size_t i = 0; i < values.size(); ++i) {
    semaphores_[first + i] = {values[i], task.process().pid};
    for (auto& [pid, adjustments] : adjustments_) adjustments[first + i] = 0;
  }
  change_time = wall_seconds(task);
  serve_sleepers();
  return {};
}

void SemaphoreSet::undo(Process& process) {
  const auto adjustments = adjustments_.extract(process.pid);
  if (!adjustments) return;
  for (size_t i = 0; i < size(); ++i) {
    if (const int adjustment = adjustments.mapped()[i]; adjustment != 0) {
      const int value = std::clamp(semaphores_[i].value + adjustment, 0, kValueMax);
      semaphores_[i] = {static_cast<u16>(value), process.pid};
    }
  }
  charge.resize(bytes_for(size(), adjustments_.size()), ENOMEM).ignore();
  serve_sleepers();
}

}  // namespace norn::kernel
