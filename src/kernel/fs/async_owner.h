#pragma once

#include <csignal>

#include "kernel/fs/file.h"

namespace norn::kernel {

struct Container;

// Signal-driven I/O: who is told when a file with O_ASYNC becomes ready, and how.
class AsyncOwner final : public Waiter {
 public:
  // struct f_owner_ex, whose enum could not hold whatever a guest passes.
  struct Owner {
    int type;
    Pid pid;
  };

  AsyncOwner(Container& container, const File& file) : container_(container), file_(file) {}

  // Made at the first call.
  static AsyncOwner& of(Task& task, File& file);
  // Sets or clears O_ASYNC, which only a file that can be waited for takes.
  static void enable(Task& task, File& file, Fd fd, bool on);

  Status set_owner(Owner wanted);
  void notify(u32 events) override;
  void send(const siginfo_t& info);

  Owner owner{F_OWNER_TID, 0};
  int signal = 0;  // 0 for a plain SIGIO.

 private:
  Container& container_;
  const File& file_;
  Fd fd_{};
};

}  // namespace norn::kernel
