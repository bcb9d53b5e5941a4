#pragma once

#include <sys/ioctl.h>

#include "kernel/fs/file.h"
#include "kernel/fs/line_discipline.h"

namespace norn::kernel {

class Process;
struct Container;
struct Session;

// What the two ends of a pseudo-terminal share, and its part in job control.
class Terminal : public std::enable_shared_from_this<Terminal>, Pinned {
 public:
  Terminal(Container& container, u32 index);

  // The process's controlling terminal, or null.
  static Terminal* controlling(const Process& process);

  // The requests that both ends take.
  Result<long> control(Task& task, bool from_master, u32 request, u64 argument);
  // Stops a background process with `signal`, SIGTTIN or SIGTTOU, and has it try again.
  Status check_foreground(Task& task, int signal) const;
  // What opening it without O_NOCTTY does.
  void offer_to(const Process& process);
  void detach_session();
  void hang_up();
  void signal_foreground(int signal) const;
  // Wakes whoever can now go on.
  void announce();

  u32 master_events() const;
  u32 slave_events() const;

  const u32 index;
  Path node;  // Its entry in /dev/pts.
  LineDiscipline line;
  Pid foreground_group = 0;
  bool locked = true;
  bool exclusive = false;
  bool hung_up = false;
  u32 slaves_open = 0;
  bool slaves_gone = false;  // The last has been closed, and none opened since.
  bool packet_mode = false;
  u8 packet_status = 0;  // TIOCPKT_ bits that the master has yet to read.
  WaitQueue master_waiters;
  WaitQueue slave_waiters;

 private:
  Status change_settings(Task& task, u64 address, size_t size, bool discards_input);
  Status flush(bool from_master, u64 queue);
  Status control_flow(u64 action);
  Status resize_window(Task& task, GuestPtr<winsize> in);
  Result<long> control_jobs(Task& task, bool from_master, u32 request, u64 argument);
  Status control_line(Task& task, bool from_master, u32 request, u64 argument);
  Status become_controlling(Task& task, bool steals);
  Status set_foreground(Task& task, GuestPtr<Pid> in);
  Status give_up(Process& process);
  void attach(const Process& leader);

  Container& container_;
  std::weak_ptr<Session> session_;
  std::vector<Pid> detached_;  // Members of the session that gave it up with TIOCNOTTY.
  winsize window_{};
  bool announced_stop_ = false;
};

}  // namespace norn::kernel
