#include "kernel/ipc/poll.h"

#include <optional>
#include <vector>

#include "kernel/fs/fd_table.h"
#include "kernel/ipc/charge.h"
#include "kernel/ipc/events.h"
#include "kernel/signal/send.h"
#include "kernel/task/task.h"

namespace norn::kernel {
namespace {

// Descriptors are looked up afresh each time, as in Linux: one may be closed meanwhile.
int scan(Task& task, std::span<pollfd> entries, u32 unasked) {
  int count = 0;
  for (pollfd& entry : entries) {
    entry.revents = 0;
    if (entry.fd < 0) continue;
    Result<FilePtr> file = task.files().find(Fd{entry.fd});
    const u32 wanted = static_cast<u16>(entry.events) | unasked;
    entry.revents = static_cast<i16>(file.ok() ? file.value()->ready(task) & wanted : POLLNVAL);
    if (entry.revents != 0) ++count;
  }
  return count;
}

// A sleeping poll keeps its files open.
struct Subscription {
  FilePtr file;
  std::optional<TaskWaiter> waiter;
};

std::vector<Subscription> subscribe(Task& task, std::span<const pollfd> entries) {
  std::vector<Subscription> subscriptions(entries.size());
  for (size_t i = 0; i < entries.size(); ++i) {
    Subscription& subscription = subscriptions[i];
    subscription.file = task.files().find(Fd{entries[i].fd}).value_or(nullptr);
    WaitQueue* queue = subscription.file ? subscription.file->waiters_for(task) : nullptr;
    if (queue == nullptr) continue;
    queue->add(
        subscription.waiter.emplace(task, static_cast<u16>(entries[i].events) | kAlwaysReported));
  }
  return subscriptions;
}

}  // namespace

Result<int> poll_files(Task& task, std::span<pollfd> entries, Nanos deadline, u32 unasked) {
  if (const int count = scan(task, entries, unasked); count > 0) return count;
  // Even a poll that does not wait is interrupted by a signal that its mask has let in.
  if (deadline <= task.clock().now() && (pending_signals(task) & ~task.signals.blocked) == 0) {
    return 0;
  }
  const Charge charge = TRY(Charge::take(
      task.kernel(), entries.size() * (sizeof(pollfd) + sizeof(Subscription)), ENOMEM));
  const std::vector<Subscription> subscriptions = subscribe(task, entries);
  for (;;) {
    const Status slept = task.sleep(deadline);
    if (const int count = scan(task, entries, unasked); count > 0) return count;
    if (slept.is(ETIMEDOUT)) return 0;
    if (!slept.ok()) return Errno{EINTR};
  }
}

Nanos deadline_after_ms(Task& task, int timeout_ms) {
  return timeout_ms < 0 ? kNever : task.clock().after(timeout_ms * kMillisecond);
}

Result<Nanos> deadline_after(Task& task, GuestPtr<timespec> timeout) {
  if (!timeout) return kNever;
  return task.clock().after(TRY(to_nanos(TRY(task.memory().load(timeout)))));
}

}  // namespace norn::kernel
