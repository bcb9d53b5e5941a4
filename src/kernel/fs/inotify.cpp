#include "kernel/fs/inotify.h"

#include <sys/inotify.h>
#include <sys/ioctl.h>

#include <cstring>
#include <list>

#include "kernel/fs/inode.h"
#include "kernel/ipc/charge.h"
#include "kernel/task/task.h"

namespace norn::kernel {
namespace {

// At most what an instance or one queued event costs the state heap.
constexpr u64 kObjectBytes = 384;

struct Event {
  int descriptor = 0;
  u32 mask = 0;
  u32 cookie = 0;
  std::string name;

  bool operator==(const Event&) const = default;
  size_t name_bytes() const {
    return name.empty() ? 0 : align_up(name.size() + 1, sizeof(inotify_event));
  }
  size_t bytes() const { return sizeof(inotify_event) + name_bytes(); }
};

}  // namespace

struct Watch {
  File* inotify = nullptr;
  Inode* inode = nullptr;
  InodePtr keep_alive;  // Only for a computed inode, which no directory holds.
  int descriptor = 0;
  u32 mask = 0;
};

namespace {

class Inotify final : public File {
 public:
  Inotify(int flags, Charge charge) : File(flags), charge_(std::move(charge)) {}
  ~Inotify() override {
    while (!watches_.empty()) forget(watches_.begin()->second);
  }

  Result<int> add(const InodePtr& inode, u32 mask) {
    std::vector<Watch*>& watches = inode->make_extras().watches;
    if (const auto old = std::ranges::find(watches, this, &Watch::inotify); old != watches.end()) {
      if ((mask & IN_MASK_CREATE) != 0) return Errno{EEXIST};
      (*old)->mask = (mask & IN_MASK_ADD) != 0 ? (*old)->mask | mask : mask;
      return (*old)->descriptor;
    }
    if (inode->storage().watch_count >= kInotifyWatchesMax) return Errno{ENOSPC};
    ++inode->storage().watch_count;
    const int descriptor = ++last_descriptor_;
    const InodePtr keep_alive = inode->file_system.type.stores_files ? nullptr : inode;
    watches.push_back(&(watches_[descriptor] = {this, inode.get(), keep_alive, descriptor, mask}));
    return descriptor;
  }

  Status remove(int descriptor) {
    const auto watch = watches_.find(descriptor);
    if (watch == watches_.end()) return Errno{EINVAL};
    forget(watch->second);
    queue({descriptor, IN_IGNORED});
    return {};
  }

  void queue(Event event) {
    if (on_event) return event.mask == IN_IGNORED ? void() : on_event();
    if (events_.size() >= kInotifyEventsMax || !charge_for(events_.size() + 1).ok()) {
      event = {-1, IN_Q_OVERFLOW};
    }
    if (!events_.empty() && events_.back() == event) return;
    queued_bytes_ += event.bytes();
    events_.push_back(std::move(event));
    waiters_.notify(POLLIN | POLLRDNORM);
  }

  Result<size_t> read(Task& task, IoBuffer& out, const IoOptions& options) override {
    if (events_.empty() && options.nonblocking) return Errno{EAGAIN};
    TRY(task.wait(waiters_, kNever, [&] { return !events_.empty(); }));
    size_t done = 0;
    while (!events_.empty() && events_.front().bytes() <= out.remaining()) {
      const Event event = std::move(events_.front());
      events_.pop_front();
      queued_bytes_ -= event.bytes();
      const u32 header[] = {static_cast<u32>(event.descriptor), event.mask, event.cookie,
                            static_cast<u32>(event.name_bytes())};
      std::vector<u8> record(event.bytes());
      std::memcpy(record.data(), header, sizeof header);
      std::ranges::copy(event.name, record.begin() + sizeof header);
      if (TRY(out.put(record)) < record.size()) return Errno{EFAULT};
      done += record.size();
    }
    charge_for(events_.size()).ignore();
    return partial(done, Errno{EINVAL});
  }

  Result<long> ioctl(Task& task, u32 request, u64 argument) override {
    if (request != FIONREAD) return Errno{ENOTTY};
    TRY(task.memory().store(GuestPtr<int>{argument}, static_cast<int>(queued_bytes_)));
    return 0;
  }

  Result<i64> seek(Task& /*task*/, i64 /*offset*/, int /*whence*/) override { return 0; }
  std::string link_name(Task& /*task*/) override { return "anon_inode:inotify"; }
  u32 ready(Task& /*task*/) override { return events_.empty() ? 0 : POLLIN | POLLRDNORM; }
  WaitQueue* waiters() override { return &waiters_; }

  std::function<void()> on_event;

 private:
  Status charge_for(size_t events) { return charge_.resize((1 + events) * kObjectBytes, ENOMEM); }

  void forget(Watch& watch) {
    std::erase(watch.inode->extras()->watches, &watch);
    --watch.inode->storage().watch_count;
    const int descriptor = watch.descriptor;
    watches_.erase(descriptor);
  }

  Charge charge_;
  std::map<int, Watch> watches_;
  int last_descriptor_ = 0;
  std::list<Event> events_;
  size_t queued_bytes_ = 0;
  WaitQueue waiters_;
};

Inotify& as_inotify(File& file) { return static_cast<Inotify&>(file); }

void deliver(Inode& inode, u32 event, std::string_view name, u32 cookie, bool unlinked) {
  if (inode.extras() == nullptr) return;
  // A one-shot watch leaves the list.
  for (const Watch* watch : std::vector(inode.extras()->watches)) {
    if ((watch->mask & event & IN_ALL_EVENTS) == 0) continue;
    if (unlinked && (watch->mask & IN_EXCL_UNLINK) != 0) continue;
    Inotify& inotify = as_inotify(*watch->inotify);
    inotify.queue({watch->descriptor, event, cookie, std::string(name)});
    if ((watch->mask & IN_ONESHOT) != 0) inotify.remove(watch->descriptor).ignore();
  }
}

}  // namespace

Result<FilePtr> make_inotify(Task& task, int flags) {
  return std::make_shared<Inotify>(flags, TRY(Charge::take(task.kernel(), kObjectBytes, EMFILE)));
}

Result<FilePtr> make_notifier(Task& task, std::function<void()> on_event) {
  FilePtr notifier = TRY(make_inotify(task, 0));
  as_inotify(*notifier).on_event = std::move(on_event);
  return notifier;
}

bool is_inotify(File& file) { return file.as<Inotify>() != nullptr; }

Result<int> add_watch(File& inotify, const Path& path, u32 mask) {
  return as_inotify(inotify).add(path.dentry->inode, mask);
}

Status remove_watch(File& inotify, int descriptor) {
  return as_inotify(inotify).remove(descriptor);
}

void report_event(const Dentry& entry, u32 event) {
  if (entry.inode->storage().watch_count == 0) return;
  if (entry.inode->is_directory()) event |= IN_ISDIR;
  if (entry.parent) deliver(*entry.parent->inode, event, entry.name, 0, entry.deleted);
  deliver(*entry.inode, event, {}, 0, entry.deleted);
}

void report_self_event(Inode& inode, u32 event) { deliver(inode, event, {}, 0, false); }

void report_entry_event(Inode& directory, u32 event, std::string_view name, u32 cookie) {
  deliver(directory, event, name, cookie, false);
}

void end_watches(Inode& inode) {
  report_self_event(inode, IN_DELETE_SELF);
  const std::vector<Watch*>& watches = inode.extras()->watches;
  while (!watches.empty()) {
    remove_watch(*watches.back()->inotify, watches.back()->descriptor).ignore();
  }
}

}  // namespace norn::kernel
