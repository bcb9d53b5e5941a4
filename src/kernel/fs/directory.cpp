#include "kernel/fs/directory.h"

#include <dirent.h>
#include <sys/inotify.h>

#include <cstring>

#include "kernel/fs/async_owner.h"
#include "kernel/fs/inotify.h"
#include "kernel/signal/send.h"
#include "kernel/task/task.h"

namespace norn::kernel {
namespace {

// Writes records to the guest as they come, and keeps the position of the next one.
class RecordWriter final : public EntrySink {
 public:
  RecordWriter(const GuestMemory& memory, GuestBytes out, size_t size, bool old_layout,
               u64& position)
      : memory_(memory), out_(out), size_(size), old_layout_(old_layout), position_(position) {}

  bool add(const DirectoryEntry& entry) override {
    // Both layouts spend one byte on the type and one on the NUL. The old one has the type last.
    const size_t length = align_up(offsetof(dirent64, d_name) + entry.name.size() + 1, 8);
    if (length > size_ - written_) return stop(EINVAL);
    dirent64 record;
    auto* bytes = reinterpret_cast<u8*>(&record);
    std::memset(bytes, 0, length);
    record.d_ino = entry.inode;
    record.d_off = static_cast<off64_t>(entry.position + 1);
    record.d_reclen = length;
    constexpr size_t kTypeOffset = offsetof(dirent64, d_type);
    std::memcpy(bytes + kTypeOffset + (old_layout_ ? 0 : 1), entry.name.data(), entry.name.size());
    bytes[old_layout_ ? length - 1 : kTypeOffset] = entry.type;
    if (!memory_.write(out_.address + written_, bytes, length).ok()) return stop(EFAULT);
    written_ += length;
    position_ = entry.position + 1;
    return true;
  }

  Result<size_t> result() const {
    if (written_ == 0 && error_ != 0) return Errno{error_};
    return written_;
  }

 private:
  bool stop(int error) {
    error_ = error;
    return false;
  }

  const GuestMemory& memory_;
  GuestBytes out_;
  size_t size_;
  bool old_layout_;
  u64& position_;
  size_t written_ = 0;
  int error_ = 0;
};

u32 events_of(u32 notices) {
  constexpr std::pair<u32, u32> kEvents[] = {
      {DN_ACCESS, IN_ACCESS},
      {DN_MODIFY, IN_MODIFY},
      {DN_CREATE, IN_CREATE | IN_MOVED_TO},
      {DN_DELETE, IN_DELETE | IN_MOVED_FROM},
      {DN_ATTRIB, IN_ATTRIB},
  };
  u32 events = 0;
  for (const auto& [notice, its_events] : kEvents)
    events |= (notices & notice) != 0 ? its_events : 0;
  return events;
}

void send_notice(AsyncOwner& async, Fd fd) {
  siginfo_t info = make_signal_info(SIGIO);
  if (async.signal != 0) {
    info = make_signal_info(async.signal, POLL_MSG);
    info.si_band = POLLIN | POLLRDNORM | POLLMSG;
    info.si_fd = static_cast<int>(fd);
  }
  if (async.owner.pid != 0) async.send(info);
}

class DirectoryFile final : public NodeFile {
 public:
  using NodeFile::NodeFile;

  Result<size_t> read(Task& /*task*/, IoBuffer& /*out*/, const IoOptions& /*options*/) override {
    return Errno{EISDIR};
  }
  bool seekable() const override { return true; }
  Result<i64> seek(Task& /*task*/, i64 offset, int whence) override {
    return move_position(position_, offset, whence, INT64_MAX);
  }
  Status sync(Task& /*task*/, bool /*data_only*/) override {
    return path.inode().file_system.type.stores_files ? Status{} : Errno{EINVAL};
  }

  Result<size_t> read_entries(Task& task, GuestBytes out, size_t size, bool old_layout) {
    const Dentry& self = *path.dentry;
    if (self.deleted) return Errno{ENOENT};
    const u64 parent = (self.parent ? *self.parent : self).inode->number;
    RecordWriter writer(task.memory(), out, size, old_layout, position_);
    if (position_ == 0) writer.add({".", self.inode->number, DT_DIR, 0});
    if (position_ == 1) writer.add({"..", parent, DT_DIR, 1});
    if (position_ >= Directory::kFirstPosition) {
      TRY(as_directory(*self.inode).list(task, position_, writer));
    }
    report_event(self, IN_ACCESS);
    return writer.result();
  }

  // F_NOTIFY is a watch whose events become signals.
  Status request_notices(Task& task, Fd fd, u32 notices) {
    if ((notices & DN_RENAME) != 0) return task.unsupported("fcntl F_NOTIFY DN_RENAME", EINVAL);
    const u32 events = events_of(notices);
    if (events == 0) {
      notifier_.reset();
      return {};
    }
    AsyncOwner& async = AsyncOwner::of(task, *this);
    if (async.owner.pid == 0) async.owner = {F_OWNER_PID, task.process().pid};
    if (!notifier_) notifier_ = TRY(make_notifier(task, [&async, fd] { send_notice(async, fd); }));
    TRY(add_watch(*notifier_, path,
                  events | IN_MASK_ADD | ((notices & DN_MULTISHOT) != 0 ? 0 : IN_ONESHOT)));
    return {};
  }

 private:
  u64 position_ = 0;
  FilePtr notifier_;
};

}  // namespace

Result<FilePtr> Directory::open(Task& /*task*/, const Path& path, int flags) {
  return std::make_shared<DirectoryFile>(path, flags);
}

Result<size_t> read_directory(Task& task, File& file, GuestBytes out, size_t size,
                              bool old_layout) {
  auto* directory = file.as<DirectoryFile>();
  if (directory == nullptr) return Errno{ENOTDIR};
  return directory->read_entries(task, out, size, old_layout);
}

Status request_directory_notices(Task& task, Fd fd, File& file, u32 notices) {
  if (auto* directory = file.as<DirectoryFile>())
    return directory->request_notices(task, fd, notices);
  return (notices & ~DN_MULTISHOT) == 0 ? Status{} : Errno{ENOTDIR};
}

}  // namespace norn::kernel
