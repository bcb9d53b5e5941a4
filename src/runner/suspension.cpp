#include "runner/suspension.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>

namespace norn::runner {
namespace {

// A fixed table, because a signal handler reads it. It has room for the most workers allowed.
std::array<std::atomic<pid_t>, 2048> groups;

void signal_groups(int number) {
  for (const pid_t group : groups) {
    if (group != 0) kill(-group, number);
  }
}

void suspend(int /*number*/) {
  const int error = errno;
  signal_groups(SIGSTOP);
  raise(SIGSTOP);
  signal_groups(SIGCONT);
  errno = error;
}

void replace(pid_t old_group, pid_t new_group) {
  auto* const slot = std::find(groups.begin(), groups.end(), old_group);
  if (slot != groups.end()) *slot = new_group;
}

}  // namespace

void suspend_with_us(pid_t group) {
  if (signal(SIGTSTP, suspend) == SIG_IGN) signal(SIGTSTP, SIG_IGN);
  replace(0, group);
}

void forget_suspending(pid_t group) { replace(group, 0); }

}  // namespace norn::runner
