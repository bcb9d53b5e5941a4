#include "kernel/fs/terminal.h"

#include <fmt/core.h>

#include <bit>

#include "kernel/fs/services.h"
#include "kernel/ipc/events.h"
#include "kernel/signal/send.h"
#include "kernel/task/container.h"
#include "kernel/task/task.h"

namespace norn::kernel {
namespace {

Result<long> reply(Task& task, u64 address, int value) {
  TRY(task.memory().store(GuestPtr<int>{address}, value));
  return 0;
}

Result<long> zero_or_error(Status status) {
  TRY(status);
  return 0;
}

bool leads_session(const Process& process) { return process.session->id == process.pid; }

}  // namespace

Terminal::Terminal(Container& container, u32 index)
    : index(index),
      line([this](int signal) { signal_foreground(signal); }),
      container_(container) {}

// A session keeps a terminal that has hung up, so that its leader's exit reaches the foreground.
Terminal* Terminal::controlling(const Process& process) {
  Terminal* terminal = process.session ? process.session->terminal.get() : nullptr;
  if (terminal == nullptr || terminal->hung_up) return nullptr;
  return std::ranges::count(terminal->detached_, process.pid) == 0 ? terminal : nullptr;
}

void Terminal::signal_foreground(int signal) const {
  if (foreground_group == 0) return;
  send_signal_to_group(container_, foreground_group, make_signal_info(signal));
}

Status Terminal::check_foreground(Task& task, int signal) const {
  Process& process = task.process();
  if (controlling(process) != this || process.group == foreground_group) return {};
  const bool unheard = (task.signals.blocked & signal_bit(signal)) != 0 ||
                       (*process.actions)[signal].handler == SignalAction::kIgnore;
  if (unheard) return signal == SIGTTIN ? Errno{EIO} : Status{};
  if (process.in_orphaned_group()) return Errno{EIO};
  send_signal_to_group(container_, process.group, make_signal_info(signal));
  return kRestart;
}

void Terminal::attach(const Process& leader) {
  session_ = leader.session;
  leader.session->terminal = shared_from_this();
  foreground_group = leader.group;
}

void Terminal::offer_to(const Process& process) {
  if (leads_session(process) && controlling(process) == nullptr && session_.expired()) {
    attach(process);
  }
}

void Terminal::detach_session() {
  const std::shared_ptr<Session> session = std::exchange(session_, {}).lock();
  foreground_group = 0;
  detached_.clear();
  if (session && session->terminal.get() == this) session->terminal.reset();
}

void release_terminal(Session& session) {
  const std::shared_ptr<Terminal> terminal = session.terminal;
  terminal->signal_foreground(SIGHUP);
  if (terminal->hung_up) terminal->signal_foreground(SIGCONT);
  terminal->detach_session();
}

void Terminal::hang_up() {
  hung_up = true;
  line.discard_input();
  const std::shared_ptr<Session> session = session_.lock();
  if (Process* leader = session ? container_.find_process(session->id) : nullptr) {
    send_signal(*leader, make_signal_info(SIGHUP));
    send_signal(*leader, make_signal_info(SIGCONT));
  }
  announce();
}

u32 Terminal::master_events() const {
  const bool has_status = packet_mode && packet_status != 0;
  return (line.screen_bytes() > 0 || has_status ? kReadable : 0) | (has_status ? POLLPRI : 0) |
         (line.keyboard_room() > 0 ? kWritable : 0) | (slaves_gone ? POLLHUP : 0);
}

u32 Terminal::slave_events() const {
  if (hung_up) return kReadable | kWritable | POLLERR | POLLHUP;
  const cc_t* keys = line.settings().c_cc;
  const size_t needed = line.is_canonical() || keys[VTIME] != 0 ? 0 : keys[VMIN];
  return (line.has_input() && line.input_bytes() >= needed ? kReadable : 0) |
         (line.output_room() > 0 ? kWritable : 0);
}

void Terminal::announce() {
  if (std::exchange(announced_stop_, line.stopped) != line.stopped) {
    packet_status &= ~(TIOCPKT_STOP | TIOCPKT_START);
    packet_status |= line.stopped ? TIOCPKT_STOP : TIOCPKT_START;
  }
  master_waiters.notify(master_events());
  slave_waiters.notify(slave_events() | (line.has_input() ? kReadable : 0));
}

Status Terminal::change_settings(Task& task, u64 address, size_t size, bool discards_input) {
  termios2 settings = line.settings();
  TRY(task.memory().read(address, &settings, size));
  if (discards_input) TRY(flush(false, TCIFLUSH));
  if (((settings.c_iflag ^ line.settings().c_iflag) & IXON) != 0) {
    packet_status &= ~(TIOCPKT_DOSTOP | TIOCPKT_NOSTOP);
    packet_status |= (settings.c_iflag & IXON) != 0 ? TIOCPKT_DOSTOP : TIOCPKT_NOSTOP;
  }
  line.configure(settings);
  slave_waiters.notify();
  return {};
}

// What an end writes reaches the other at once, so it never has output to discard.
Status Terminal::flush(bool from_master, u64 queue) {
  if (queue > TCIOFLUSH) return Errno{EINVAL};
  if (from_master) {
    if (queue != TCOFLUSH) line.discard_screen();
    return {};
  }
  if (queue != TCOFLUSH) line.discard_input();
  packet_status |=
      (queue != TCOFLUSH ? TIOCPKT_FLUSHREAD : 0) | (queue != TCIFLUSH ? TIOCPKT_FLUSHWRITE : 0);
  return {};
}

Status Terminal::control_flow(u64 action) {
  if (action == TCOOFF || action == TCOON) {
    line.stopped = action == TCOOFF;
    return {};
  }
  if (action != TCIOFF && action != TCION) return Errno{EINVAL};
  const auto key = static_cast<char>(line.settings().c_cc[action == TCIOFF ? VSTOP : VSTART]);
  if (key != 0 && line.output_room() > 0) line.print({&key, 1});
  return {};
}

Status Terminal::resize_window(Task& task, GuestPtr<winsize> in) {
  const winsize size = TRY(task.memory().load(in));
  if (std::bit_cast<u64>(std::exchange(window_, size)) != std::bit_cast<u64>(size)) {
    signal_foreground(SIGWINCH);
  }
  return {};
}

Status Terminal::become_controlling(Task& task, bool steals) {
  const Process& process = task.process();
  if (leads_session(process) && session_.lock() == process.session) return {};
  if (!leads_session(process) || controlling(process) != nullptr) return Errno{EPERM};
  if (!session_.expired() && !(steals && task.credentials.can(CAP_SYS_ADMIN))) return Errno{EPERM};
  detach_session();
  attach(process);
  return {};
}

Status Terminal::set_foreground(Task& task, GuestPtr<Pid> in) {
  const Status allowed = check_foreground(task, SIGTTOU);
  TRY(allowed.is(EIO) ? Errno{ENOTTY} : allowed);
  const Pid group = TRY(task.memory().load(in));
  if (group < 0) return Errno{EINVAL};
  if (controlling(task.process()) != this) return Errno{ENOTTY};
  const Process* member = container_.find_process(group);
  for (const auto& [pid, process] : container_.processes) {
    if (process->group == group) member = process.get();
  }
  if (member == nullptr) return Errno{ESRCH};
  if (member->session != task.process().session) return Errno{EPERM};
  foreground_group = group;
  return {};
}

Status Terminal::give_up(Process& process) {
  if (controlling(process) != this) return Errno{ENOTTY};
  if (!leads_session(process)) {
    std::erase_if(detached_, [&](Pid pid) { return container_.find_process(pid) == nullptr; });
    detached_.push_back(process.pid);
    return {};
  }
  signal_foreground(SIGHUP);
  signal_foreground(SIGCONT);
  detach_session();
  return {};
}

Result<long> Terminal::control_jobs(Task& task, bool from_master, u32 request, u64 argument) {
  if (request == TIOCSCTTY) return zero_or_error(become_controlling(task, argument == 1));
  if (request == TIOCSPGRP) return zero_or_error(set_foreground(task, {argument}));
  if (request == TIOCNOTTY) return zero_or_error(give_up(task.process()));
  if (!from_master && controlling(task.process()) != this) return Errno{ENOTTY};
  if (request == TIOCGPGRP) return reply(task, argument, foreground_group);
  if (session_.expired()) return Errno{ENOTTY};
  return reply(task, argument, session_.lock()->id);
}

// The requests for which a background process is stopped.
Status Terminal::control_line(Task& task, bool from_master, u32 request, u64 argument) {
  if (!from_master) TRY(check_foreground(task, SIGTTOU));
  switch (request) {
    case TCSETS:
    case TCSETSW:
    case TCSETSF:
      return change_settings(task, argument, sizeof(termios), request == TCSETSF);
    case TCSETS2:
    case TCSETSW2:
    case TCSETSF2:
      return change_settings(task, argument, sizeof(termios2), request == TCSETSF2);
    case TCFLSH:
      return flush(from_master, argument);
    case TCXONC:
      return control_flow(argument);
    default:  // A pty has nothing to drain, and no line to send a break on.
      return {};
  }
}

Result<long> Terminal::control(Task& task, bool from_master, u32 request, u64 argument) {
  const GuestMemory& memory = task.memory();
  switch (request) {
    case TCGETS:
    case TCGETS2:
      return zero_or_error(memory.write(argument, &line.settings(),
                                        request == TCGETS ? sizeof(termios) : sizeof(termios2)));
    case TCSETS:
    case TCSETSW:
    case TCSETSF:
    case TCSETS2:
    case TCSETSW2:
    case TCSETSF2:
    case TCFLSH:
    case TCXONC:
    case TCSBRK:
    case TCSBRKP:
    case TIOCSBRK:
    case TIOCCBRK:
      TRY(control_line(task, from_master, request, argument));
      announce();
      return 0;
    case TIOCSCTTY:
    case TIOCNOTTY:
    case TIOCGPGRP:
    case TIOCSPGRP:
    case TIOCGSID:
      return control_jobs(task, from_master, request, argument);
    case TIOCGWINSZ:
      return zero_or_error(memory.store(GuestPtr<winsize>{argument}, window_));
    case TIOCSWINSZ:
      return zero_or_error(resize_window(task, {argument}));
    case FIONREAD:
      return reply(task, argument,
                   static_cast<int>(from_master ? line.screen_bytes() : line.input_bytes()));
    case TIOCOUTQ:
      return reply(task, argument, 0);
    case TIOCGETD:
      return reply(task, argument, N_TTY);
    case TIOCSETD:
      return TRY(memory.load(GuestPtr<int>{argument})) == N_TTY ? Result<long>(0) : Errno{EINVAL};
    case TIOCEXCL:
    case TIOCNXCL:
      exclusive = request == TIOCEXCL;
      return 0;
    case TIOCGEXCL:
      return reply(task, argument, static_cast<int>(exclusive));
    case TIOCSTI:
    case TCGETA:
    case TCSETA:
    case TCSETAW:
    case TCSETAF:
    case TIOCVHANGUP:
      return task.unsupported(fmt::format("terminal ioctl {:#x}", request), EIO);
    default:
      return Errno{ENOTTY};
  }
}

}  // namespace norn::kernel
