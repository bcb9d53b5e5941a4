#include "kernel/ipc/poll.h"

#include <bit>
#include <vector>

#include "kernel/fs/fd_table.h"
#include "kernel/ipc/events.h"
#include "kernel/signal/send.h"
#include "kernel/syscalls/families.h"
#include "kernel/task/task.h"

namespace norn::kernel {
namespace {

Result<int> poll_until(Task& task, GuestPtr<pollfd> guest_entries, u32 count, Nanos deadline) {
  if (count > task.process().limit(RLIMIT_NOFILE)) return Errno{EINVAL};
  std::vector<pollfd> entries(count);
  const size_t size = count * sizeof(pollfd);
  TRY(task.memory().read(guest_entries.address, entries.data(), size));
  const Result<int> ready = poll_files(task, entries, deadline, kAlwaysReported);

  // Only `revents` is ours to change: other threads may have rewritten the rest.
  std::vector<pollfd> current(count);
  TRY(task.memory().read(guest_entries.address, current.data(), size));
  for (u32 i = 0; i < count; ++i) current[i].revents = entries[i].revents;
  TRY(task.memory().write(guest_entries.address, current.data(), size));
  return ready;
}

// Linux leaves the time that remains in the caller's timeout, and ignores a fault there.
template <class Time>
void store_remaining(Task& task, GuestPtr<Time> timeout, Nanos deadline, Time (*convert)(Nanos)) {
  if (!timeout || deadline == kNever) return;
  task.memory().store(timeout, convert(std::max<Nanos>(deadline - task.clock().now(), 0))).ignore();
}

Result<int> sys_poll(Task& task, GuestPtr<pollfd> entries, u32 count, int timeout_ms) {
  return poll_until(task, entries, count, deadline_after_ms(task, timeout_ms));
}

Result<int> sys_ppoll(Task& task, GuestPtr<pollfd> entries, u32 count, GuestPtr<timespec> timeout,
                      GuestPtr<SignalSet> mask, size_t mask_size) {
  const Nanos deadline = TRY(deadline_after(task, timeout));
  TRY(block_signals_during_call(task, mask, mask_size));
  const Result<int> ready = poll_until(task, entries, count, deadline);
  store_remaining(task, timeout, deadline, to_timespec);
  return ready;
}

// One of select's three arguments.
class FdSet {
 public:
  static constexpr size_t kWordBits = 64;

  // `marker` is the one among `events` that no other set has.
  FdSet(GuestPtr<u64> address, u32 events, u32 marker)
      : address_(address), events_(events), marker_(marker) {}

  Status load(Task& task, size_t fd_count) {
    if (!address_) return {};
    words_.resize(align_up(fd_count, kWordBits) / kWordBits);
    return task.memory().read(address_.address, words_.data(), words_.size() * sizeof(u64));
  }

  u64 word(size_t index) const { return address_ ? words_[index] : 0; }
  u32 events_for(size_t fd) const {
    return (word(fd / kWordBits) >> fd % kWordBits & 1) != 0 ? events_ : 0;
  }

  // Returns how many are ready.
  Result<int> store(Task& task, std::span<const pollfd> entries) {
    if (!address_) return 0;
    std::ranges::fill(words_, 0);
    int count = 0;
    for (const pollfd& entry : entries) {
      if ((entry.events & marker_) == 0 || (entry.revents & (events_ | POLLNVAL)) == 0) continue;
      words_[entry.fd / kWordBits] |= u64{1} << entry.fd % kWordBits;
      ++count;
    }
    TRY(task.memory().write(address_.address, words_.data(), words_.size() * sizeof(u64)));
    return count;
  }

 private:
  GuestPtr<u64> address_;
  u32 events_;
  u32 marker_;
  std::vector<u64> words_;
};

using FdSets = std::array<FdSet, 3>;

FdSets make_sets(GuestPtr<u64> read, GuestPtr<u64> write, GuestPtr<u64> except) {
  return {FdSet(read, kReadable | POLLRDBAND | POLLHUP | POLLERR, POLLIN),
          FdSet(write, kWritable | POLLWRBAND | POLLERR, POLLOUT), FdSet(except, POLLPRI, POLLPRI)};
}

Result<std::vector<pollfd>> to_entries(Task& task, const FdSets& sets, size_t fd_count) {
  std::vector<pollfd> entries;
  for (size_t index = 0; index * FdSet::kWordBits < fd_count; ++index) {
    u64 bits = sets[0].word(index) | sets[1].word(index) | sets[2].word(index);
    for (; bits != 0; bits &= bits - 1) {
      const size_t fd = index * FdSet::kWordBits + std::countr_zero(bits);
      if (fd >= fd_count) break;
      TRY(task.files().find_any(static_cast<Fd>(fd)));
      const u32 events = sets[0].events_for(fd) | sets[1].events_for(fd) | sets[2].events_for(fd);
      entries.push_back({static_cast<int>(fd), static_cast<i16>(events), 0});
    }
  }
  return entries;
}

Result<int> select_until(Task& task, int asked_count, FdSets sets, Nanos deadline) {
  if (asked_count < 0) return Errno{EINVAL};
  // Programs pass getdtablesize() with sets of 1024 bits, and Linux reads no more than its table.
  const size_t table_size = std::bit_ceil(std::max(task.files().size(), FdSet::kWordBits));
  const size_t fd_count = std::min<size_t>(asked_count, table_size);
  for (FdSet& set : sets) TRY(set.load(task, fd_count));
  std::vector<pollfd> entries = TRY(to_entries(task, sets, fd_count));
  TRY(poll_files(task, entries, deadline, 0));
  int count = 0;
  for (FdSet& set : sets) count += TRY(set.store(task, entries));
  return count;
}

Result<int> sys_select(Task& task, int fd_count, GuestPtr<u64> read, GuestPtr<u64> write,
                       GuestPtr<u64> except, GuestPtr<timeval> timeout) {
  Nanos deadline = kNever;
  if (timeout) {
    // Unlike other calls, this one carries excess microseconds into the seconds.
    const timeval given = TRY(task.memory().load(timeout));
    constexpr i64 kPerSecond = kSecond / kMicrosecond;
    const timeval carried{saturating_add(given.tv_sec, given.tv_usec / kPerSecond),
                          given.tv_usec % kPerSecond};
    deadline = task.clock().after(TRY(to_nanos(carried)));
  }
  const Result<int> ready = select_until(task, fd_count, make_sets(read, write, except), deadline);
  store_remaining(task, timeout, deadline, to_timeval);
  return ready;
}

struct SizedMask {
  GuestPtr<SignalSet> mask;
  size_t size;
};

Result<int> sys_pselect6(Task& task, int fd_count, GuestPtr<u64> read, GuestPtr<u64> write,
                         GuestPtr<u64> except, GuestPtr<timespec> timeout,
                         GuestPtr<SizedMask> guest_mask) {
  const SizedMask mask = guest_mask ? TRY(task.memory().load(guest_mask)) : SizedMask{};
  const Nanos deadline = TRY(deadline_after(task, timeout));
  TRY(block_signals_during_call(task, mask.mask, mask.size));
  const Result<int> ready = select_until(task, fd_count, make_sets(read, write, except), deadline);
  store_remaining(task, timeout, deadline, to_timespec);
  return ready;
}

constexpr Syscall kCalls[] = {
    row<sys_poll>(SYS_poll),
    row<sys_ppoll>(SYS_ppoll),
    row<sys_select>(SYS_select),
    row<sys_pselect6>(SYS_pselect6),
};

}  // namespace

SyscallFamily poll_calls() { return kCalls; }

}  // namespace norn::kernel
