#include "kernel/ipc/posix_queue.h"

#include "kernel/ipc/events.h"
#include "kernel/signal/send.h"
#include "kernel/task/task.h"

namespace norn::kernel {
namespace {

// The defaults under fs.mqueue, which are also the most that an ordinary user may ask for, and
// the most that anyone may.
constexpr mq_attr kDefaultLimits{0, 10, 8192};
constexpr mq_attr kHardLimits{0, 65'536, 16 * kMiB};
constexpr u64 kQueueBytes = 512;
constexpr u64 kMessageBytes = 96;

}  // namespace

Result<std::shared_ptr<PosixQueue>> PosixQueue::create(Task& task, mode_t mode,
                                                       const mq_attr* limits) {
  const mq_attr& wanted = limits == nullptr ? kDefaultLimits : *limits;
  const mq_attr& allowed = task.credentials.can(CAP_SYS_RESOURCE) ? kHardLimits : kDefaultLimits;
  if (wanted.mq_maxmsg <= 0 || wanted.mq_maxmsg > allowed.mq_maxmsg || wanted.mq_msgsize <= 0 ||
      wanted.mq_msgsize > allowed.mq_msgsize) {
    return Errno{EINVAL};
  }
  if (wanted.mq_maxmsg * (wanted.mq_msgsize + kMessageBytes) >
      task.process().limit(RLIMIT_MSGQUEUE)) {
    return Errno{EMFILE};
  }
  Charge charge =
      TRY(Charge::take(task.kernel(), kQueueBytes + wanted.mq_maxmsg * kMessageBytes, ENOMEM));
  return std::make_shared<PosixQueue>(task, std::move(charge), mode, wanted);
}

PosixQueue::PosixQueue(Task& creator, Charge charge, mode_t mode, const mq_attr& limits)
    : charge_(std::move(charge)),
      inode_(PseudoInode::create(creator)),
      mode_(mode & ACCESSPERMS),
      count_max_(limits.mq_maxmsg),
      message_bytes_max_(limits.mq_msgsize) {}

mq_attr PosixQueue::attributes() const {
  return {0, static_cast<long>(count_max_), static_cast<long>(message_bytes_max_),
          static_cast<long>(messages_.size())};
}

Status PosixQueue::check_access(const Task& task, int open_flags) const {
  const Credentials& who = task.credentials;
  const int access = open_flags & O_ACCMODE;
  const mode_t wanted = (access != O_WRONLY ? S_IROTH : 0) | (access != O_RDONLY ? S_IWOTH : 0);
  const int group_shift = who.in_group(inode_.gid) ? 3 : 0;
  const mode_t granted = mode_ >> (who.uid.fs == inode_.uid ? 6 : group_shift);
  return (wanted & ~granted) == 0 || who.can(CAP_DAC_OVERRIDE) ? Status{} : Errno{EACCES};
}

u32 PosixQueue::ready() const {
  return (messages_.empty() ? 0 : kReadable) | (messages_.size() < count_max_ ? kWritable : 0);
}

Status PosixQueue::send(Task& task, Message message, bool nonblocking, Nanos deadline) {
  const auto has_room = [&] { return messages_.size() < count_max_; };
  if (nonblocking && !has_room()) return Errno{EAGAIN};
  TRY(task.wait(waiters, deadline, has_room));
  if (messages_.empty() && sleeping_receivers_ == 0) announce(task);
  messages_.emplace(message.priority, std::move(message.text));
  waiters.notify();
  return {};
}

Result<PosixQueue::Message> PosixQueue::receive(Task& task, bool nonblocking, Nanos deadline) {
  if (nonblocking && messages_.empty()) return Errno{EAGAIN};
  ++sleeping_receivers_;
  const Status waited = task.wait(waiters, deadline, [&] { return !messages_.empty(); });
  --sleeping_receivers_;
  TRY(waited);
  auto first = messages_.extract(messages_.begin());
  waiters.notify();
  return Message{first.key(), std::move(first.mapped())};
}

void PosixQueue::announce(Task& sender) {
  const std::shared_ptr<Process> process = std::exchange(subscriber_, {}).lock();
  if (process == nullptr || process->is_zombie() || signal_ == 0) return;
  siginfo_t info = make_signal_info(signal_, SI_MESGQ, sender);
  info.si_value = signal_value_;
  send_signal(*process, info);
}

Status PosixQueue::subscribe(Task& task, const sigevent* event) {
  const std::shared_ptr<Process> current = subscriber_.lock();
  if (event == nullptr) {
    if (current.get() == &task.process()) subscriber_.reset();
    return {};
  }
  if (event->sigev_notify == SIGEV_THREAD) return task.unsupported("mq_notify by thread", ENOSYS);
  const bool signals = event->sigev_notify == SIGEV_SIGNAL;
  if (signals ? event->sigev_signo < 0 || event->sigev_signo > kSignalMax
              : event->sigev_notify != SIGEV_NONE) {
    return Errno{EINVAL};
  }
  if (current != nullptr && !current->is_zombie()) return Errno{EBUSY};
  subscriber_ = task.process().weak_from_this();
  signal_ = signals ? event->sigev_signo : 0;
  signal_value_ = event->sigev_value;
  return {};
}

}  // namespace norn::kernel
