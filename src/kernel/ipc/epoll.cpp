#include "kernel/ipc/epoll.h"

#include "kernel/ipc/events.h"
#include "kernel/task/task.h"

namespace norn::kernel {
namespace {

constexpr u32 kModes = EPOLLET | EPOLLONESHOT | EPOLLEXCLUSIVE | EPOLLWAKEUP;
// Linux's EP_MAX_NESTS: the most links in a chain of instances.
constexpr int kNestingMax = 4;
// A wake-up travels every path through nested instances. Linux allows about as many.
constexpr size_t kPathsMax = 1000;

void erase_one(std::vector<Epoll*>& instances, Epoll* instance) {
  instances.erase(std::ranges::find(instances, instance));
}

}  // namespace

void Epoll::Watch::notify(u32 happened) {
  if ((happened & events) != 0) owner.promote(*this);
}

bool Epoll::Watch::claims(u32 happened) const {
  return (happened & events) != 0 && !owner.sleepers_.empty();
}

Epoll::~Epoll() {
  for (Epoll* inner : inner_) erase_one(inner->outer_, this);
  for (Epoll* outer : outer_) erase_one(outer->inner_, this);
}

void Epoll::promote(Watch& watch) {
  if (!watch.is_candidate) candidates_.splice(candidates_.end(), idle_, watch.position);
  watch.is_candidate = true;
  sleepers_.notify(kReadable);
  pollers_.notify(kReadable);
}

void Epoll::demote(Watch& watch) {
  idle_.splice(idle_.end(), candidates_, watch.position);
  watch.is_candidate = false;
}

void Epoll::erase(Watch& watch) {
  // An inner instance that is closing has taken itself off the list already.
  const auto inner = std::ranges::find(inner_, &watch.file);
  if (inner != inner_.end()) {
    erase_one((*inner)->outer_, this);
    inner_.erase(inner);
  }
  Watch** link = &by_fd_[static_cast<size_t>(watch.fd)];
  while (*link != &watch) link = &(*link)->next_with_fd;
  *link = watch.next_with_fd;
  (watch.is_candidate ? candidates_ : idle_).erase(watch.position);
  charge_for(idle_.size() + candidates_.size(), by_fd_.size()).ignore();
}

Status Epoll::charge_for(size_t watches, size_t fds) {
  return charge_.resize(sizeof(Epoll) + watches * sizeof(Watch) + fds * sizeof(Watch*), ENOSPC);
}

Result<Epoll::Watch*> Epoll::find(Fd fd, const File& file) const {
  const auto index = static_cast<size_t>(fd);
  Watch* watch = index < by_fd_.size() ? by_fd_[index] : nullptr;
  while (watch != nullptr && &watch->file != &file) watch = watch->next_with_fd;
  if (watch == nullptr) return Errno{ENOENT};
  return watch;
}

void Epoll::arm(Task& task, Watch& watch, epoll_event request) {
  watch.events = (request.events & ~kModes) | kAlwaysReported;
  watch.modes = request.events & kModes;
  watch.data = request.data.u64;
  if (!watch.is_candidate && watch.poll(task) != 0) promote(watch);
}

// The links in the longest chain from here, following every path a level at a time.
Result<int> Epoll::depth(Neighbours direction, const Epoll* forbidden) {
  std::vector<Epoll*> level{this};
  for (int links = 0;; ++links) {
    std::vector<Epoll*> next;
    for (Epoll* instance : level) {
      if (instance == forbidden) return Errno{ELOOP};
      next.insert(next.end(), (instance->*direction).begin(), (instance->*direction).end());
      if (links > 0 && next.size() > kPathsMax) return Errno{EINVAL};
    }
    if (next.empty()) return links;
    level = std::move(next);
  }
}

Status Epoll::check_nesting(Epoll& inner) {
  const int below = TRY(inner.depth(&Epoll::inner_, this));
  const int above = TRY(depth(&Epoll::outer_, &inner));
  if (below + 1 + above > kNestingMax) return Errno{ELOOP};
  return {};
}

Status Epoll::add(Task& task, Fd fd, File& file, epoll_event request) {
  auto* inner = file.as<Epoll>();
  const bool exclusive = (request.events & EPOLLEXCLUSIVE) != 0;
  constexpr u32 kWithExclusive = EPOLLIN | EPOLLOUT | kAlwaysReported | (kModes & ~EPOLLONESHOT);
  if (exclusive && (inner != nullptr || (request.events & ~kWithExclusive) != 0)) {
    return Errno{EINVAL};
  }
  if (inner != nullptr) TRY(check_nesting(*inner));
  if (find(fd, file).ok()) return Errno{EEXIST};
  const auto index = static_cast<size_t>(fd);
  const size_t fds = std::max(by_fd_.size(), index + 1);
  TRY(charge_for(idle_.size() + candidates_.size() + 1, fds));
  by_fd_.resize(fds);

  Watch& watch = idle_.emplace_back(*this, fd, file);
  watch.position = std::prev(idle_.end());
  watch.next_with_fd = std::exchange(by_fd_[index], &watch);
  watch.exclusive = exclusive;
  file.waiters_for(task)->add(watch);
  file.on_close.add(watch.close_waiter);
  if (inner != nullptr) {
    inner_.push_back(inner);
    inner->outer_.push_back(this);
  }
  arm(task, watch, request);
  return {};
}

Status Epoll::modify(Task& task, Fd fd, File& file, epoll_event request) {
  if ((request.events & EPOLLEXCLUSIVE) != 0) return Errno{EINVAL};
  Watch* watch = TRY(find(fd, file));
  if (watch->exclusive) return Errno{EINVAL};
  arm(task, *watch, request);
  return {};
}

Status Epoll::remove(Fd fd, File& file) {
  erase(*TRY(find(fd, file)));
  return {};
}

u32 Epoll::ready(Task& task) {
  while (!candidates_.empty()) {
    if (candidates_.front().poll(task) != 0) return kReadable;
    demote(candidates_.front());
  }
  return 0;
}

Result<int> Epoll::collect(Task& task, GuestPtr<epoll_event> out, size_t count_max) {
  std::vector<epoll_event> found;
  found.reserve(std::min(count_max, candidates_.size()));
  for (auto next = candidates_.begin(); next != candidates_.end() && found.size() < count_max;) {
    Watch& watch = *next++;
    if (const u32 events = watch.poll(task); events != 0) {
      found.push_back({events, {.u64 = watch.data}});
    } else {
      demote(watch);
    }
  }
  if (found.empty()) return 0;

  // The watches found now lead the list. Those that a fault kept from the guest stay there.
  const size_t stored =
      task.memory().write_some(out.address, found.data(), found.size() * sizeof(epoll_event)) /
      sizeof(epoll_event);
  if (stored == 0) return Errno{EFAULT};
  for (size_t i = 0; i < stored; ++i) {
    Watch& watch = candidates_.front();
    if ((watch.modes & EPOLLONESHOT) != 0) watch.events = 0;
    if ((watch.modes & (EPOLLONESHOT | EPOLLET)) != 0) {
      demote(watch);
    } else {
      candidates_.splice(candidates_.end(), candidates_, watch.position);
    }
  }
  return static_cast<int>(stored);
}

Result<int> Epoll::wait(Task& task, GuestPtr<epoll_event> out, size_t count_max, Nanos deadline) {
  for (;;) {
    const int count = TRY(collect(task, out, count_max));
    if (count > 0 || deadline <= task.clock().now()) return count;
    const Status waited = task.wait(sleepers_, deadline, [&] { return !candidates_.empty(); });
    if (waited.is(ETIMEDOUT)) return 0;
    if (!waited.ok()) return Errno{EINTR};
  }
}

}  // namespace norn::kernel
