#include "kernel/fs/pty.h"

#include <sys/inotify.h>
#include <sys/sysmacros.h>

#include "kernel/fs/fd_table.h"
#include "kernel/fs/inotify.h"
#include "kernel/fs/memory_directory.h"
#include "kernel/fs/special_inodes.h"
#include "kernel/fs/terminal.h"
#include "kernel/task/task.h"

namespace norn::kernel {
namespace {

constexpr Gid kTtyGroup = 5;
constexpr Nanos kTimeUnit = 100 * kMillisecond;  // Of VTIME.

// What both ends do alike.
class TerminalFile : public NodeFile {
 public:
  TerminalFile(const Path& place, int flags, std::shared_ptr<Terminal> terminal)
      : NodeFile(place, flags), terminal_(std::move(terminal)) {}

  Result<size_t> write(Task& task, IoBuffer& in, const IoOptions& options) override {
    size_t done = 0;
    while (in.remaining() > 0) {
      const Status waited =
          await(task, options, kNever, [&] { return terminal_->hung_up || room() > 0; });
      if (!waited.ok()) return partial(done, waited.error());
      if (terminal_->hung_up) return partial(done, Errno{EIO});
      char chunk[2 * kKiB];
      const size_t count =
          in.take({reinterpret_cast<u8*>(chunk), std::min(sizeof chunk, room())}).value_or(0);
      if (count == 0) return partial(done, Errno{EFAULT});
      send({chunk, count});
      terminal_->announce();
      done += count;
    }
    return done;
  }

 protected:
  virtual size_t room() const = 0;
  virtual void send(std::string_view bytes) = 0;

  template <class Ready>
  Status await(Task& task, const IoOptions& options, Nanos deadline, Ready ready) {
    if (options.nonblocking && !ready()) return Errno{EAGAIN};
    return task.wait(*waiters(), deadline, ready);
  }

  Terminal& terminal() const { return *terminal_; }
  LineDiscipline& line() const { return terminal_->line; }

 private:
  std::shared_ptr<Terminal> terminal_;
};

class SlaveFile final : public TerminalFile {
 public:
  SlaveFile(const Path& place, int flags, std::shared_ptr<Terminal> shared)
      : TerminalFile(place, flags, std::move(shared)) {
    ++terminal().slaves_open;
    terminal().slaves_gone = false;
  }
  ~SlaveFile() override {
    terminal().slaves_gone = --terminal().slaves_open == 0;
    terminal().announce();
  }

  Result<size_t> read(Task& task, IoBuffer& out, const IoOptions& options) override {
    if (terminal().hung_up) return 0;
    TRY(terminal().check_foreground(task, SIGTTIN));
    const size_t minimum = line().is_canonical() ? 1 : line().settings().c_cc[VMIN];
    const Nanos patience = line().is_canonical() ? 0 : line().settings().c_cc[VTIME] * kTimeUnit;
    if (minimum == 0 && patience == 0 && !line().has_input()) return 0;

    // With a minimum, the timer measures the gaps between bytes.
    Nanos deadline = minimum == 0 ? task.clock().after(patience) : kNever;
    size_t done = 0;
    while (out.remaining() > 0) {
      Result<size_t> count = read_some(task, out, options, deadline);
      if (count.is(ETIMEDOUT)) break;
      if (!count.ok()) return partial(done, count.error());
      done += count.value();
      if (done >= minimum || line().is_canonical()) break;
      if (patience > 0) deadline = task.clock().after(patience);
    }
    return done;
  }

  Result<size_t> write(Task& task, IoBuffer& in, const IoOptions& options) override {
    if ((line().settings().c_lflag & TOSTOP) != 0) TRY(terminal().check_foreground(task, SIGTTOU));
    return TerminalFile::write(task, in, options);
  }

  Result<long> ioctl(Task& task, u32 request, u64 argument) override {
    if (terminal().hung_up) return Errno{request == TIOCSPGRP ? ENOTTY : EIO};
    return terminal().control(task, false, request, argument);
  }

  u32 ready(Task& /*task*/) override { return terminal().slave_events(); }
  WaitQueue* waiters() override { return &terminal().slave_waiters; }

 private:
  size_t room() const override { return line().output_room(); }
  void send(std::string_view bytes) override { line().print(bytes); }

  Result<size_t> read_some(Task& task, IoBuffer& out, const IoOptions& options, Nanos deadline) {
    TRY(await(task, options, deadline, [&] { return terminal().hung_up || line().has_input(); }));
    if (terminal().hung_up) return Errno{EIO};
    // It may have been stopped and sent to the background while it slept.
    TRY(terminal().check_foreground(task, SIGTTIN));
    const size_t count = TRY(line().read_input(out));
    terminal().announce();
    return count;
  }
};

Result<FilePtr> open_terminal(Task& task, Terminal& terminal, const Path& path, int flags) {
  if (terminal.locked) return Errno{EIO};
  if (terminal.exclusive && !task.credentials.can(CAP_SYS_ADMIN)) return Errno{EBUSY};
  auto file = std::make_shared<SlaveFile>(path, flags & ~O_NOCTTY, terminal.shared_from_this());
  if ((flags & O_NOCTTY) == 0 && file->readable()) terminal.offer_to(task.process());
  return file;
}

class MasterFile final : public TerminalFile {
 public:
  MasterFile(const Path& place, int flags, std::shared_ptr<Terminal> shared, PtyTable& table)
      : TerminalFile(place, flags, std::move(shared)), table_(table) {}
  ~MasterFile() override {
    table_.remove(terminal());
    terminal().hang_up();
  }

  Result<size_t> read(Task& task, IoBuffer& out, const IoOptions& options) override {
    if (out.remaining() == 0) return 0;
    TRY(await(task, options, kNever, [&] { return (ready(task) & (POLLIN | POLLHUP)) != 0; }));
    if ((ready(task) & POLLIN) == 0) return Errno{EIO};
    size_t done = 0;
    if (terminal().packet_mode) {
      const u8 status = std::exchange(terminal().packet_status, 0);
      done = TRY(out.put({&status, 1}));
      if (status != TIOCPKT_DATA) return done;
    }
    done += TRY(line().read_screen(out));
    terminal().announce();
    return done;
  }

  Result<long> ioctl(Task& task, u32 request, u64 argument) override {
    const GuestPtr<int> number{argument};
    switch (request) {
      case TIOCGPTN:
        TRY(task.memory().store(number, static_cast<int>(terminal().index)));
        return 0;
      case TIOCSPTLCK:
        terminal().locked = TRY(task.memory().load(number)) != 0;
        return 0;
      case TIOCPKT:
        terminal().packet_mode = TRY(task.memory().load(number)) != 0;
        terminal().packet_status = 0;
        return 0;
      case TIOCGPTLCK:
      case TIOCGPKT:
        TRY(task.memory().store(number,
                                request == TIOCGPKT ? terminal().packet_mode : terminal().locked));
        return 0;
      case TIOCSIG:
        if (argument != SIGINT && argument != SIGQUIT && argument != SIGTSTP) return Errno{EINVAL};
        terminal().signal_foreground(static_cast<int>(argument));
        return 0;
      case TIOCGPTPEER:
        return open_peer(task, static_cast<int>(argument));
      default:
        return terminal().control(task, true, request, argument);
    }
  }

  u32 ready(Task& /*task*/) override { return terminal().master_events(); }
  WaitQueue* waiters() override { return &terminal().master_waiters; }

 private:
  size_t room() const override { return line().keyboard_room(); }
  void send(std::string_view bytes) override { line().type(bytes); }

  Result<long> open_peer(Task& task, int open_flags) {
    constexpr int kKept = O_ACCMODE | O_NOCTTY | O_NONBLOCK | O_APPEND;
    FilePtr peer = TRY(open_terminal(task, terminal(), terminal().node, open_flags & kKept));
    return static_cast<long>(
        TRY(task.files().add(task, std::move(peer), (open_flags & O_CLOEXEC) != 0)));
  }

  PtyTable& table_;
};

}  // namespace

Result<FilePtr> PtyTable::open_master(Task& task, const Path& path, int flags) {
  if (terminals_.size() >= kPtysMax) return Errno{ENOSPC};
  u32 index = 0;
  while (terminals_.contains(index)) ++index;
  auto terminal = std::make_shared<Terminal>(task.container(), index);
  terminals_[index] = terminal.get();

  const Ownership ownership{S_IFCHR | 0620, task.credentials.uid.fs, kTtyGroup};
  auto inode = std::make_shared<DeviceInode>(directory_.inode().file_system, ownership,
                                             makedev(kSlaveMajor, index));
  const std::string name = std::to_string(index);
  terminal->node = {directory_.mount, add_entry(directory_.dentry, name, std::move(inode))};
  report_entry_event(directory_.inode(), IN_CREATE, name);
  return std::make_shared<MasterFile>(path, flags, std::move(terminal), *this);
}

Result<FilePtr> PtyTable::open_slave(Task& task, u32 index, const Path& path, int flags) {
  const auto entry = terminals_.find(index);
  if (entry == terminals_.end() || entry->second->node.dentry != path.dentry) return Errno{EIO};
  return open_terminal(task, *entry->second, path, flags);
}

void PtyTable::remove(Terminal& terminal) {
  Dentry& entry = *terminal.node.dentry;
  memory_directory(*directory_.dentry).remove(entry);
  entry.deleted = true;
  entry.inode->links = 0;
  report_entry_event(directory_.inode(), IN_DELETE, entry.name);
  terminals_.erase(terminal.index);
}

Result<FilePtr> open_controlling_terminal(Task& task, const Path& path, int flags) {
  Terminal* terminal = Terminal::controlling(task.process());
  if (terminal == nullptr) return Errno{ENXIO};
  return open_terminal(task, *terminal, path, flags);
}

}  // namespace norn::kernel
