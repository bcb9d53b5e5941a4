#pragma once

#include <array>
#include <optional>
#include <vector>

#include "kernel/abi/signal.h"

namespace norn::kernel {

// Signals sent and not yet taken, for one thread or for a whole process.
class PendingSignals {
 public:
  SignalSet set() const { return set_; }
  size_t size() const { return queue_.size(); }
  // A standard signal that is already pending is not queued again.
  void add(const siginfo_t& info);
  // Faults first, then the lowest number, then the oldest.
  std::optional<siginfo_t> take(SignalSet allowed);
  void remove(SignalSet signals);
  // The queued signal of a POSIX timer, if there is one.
  siginfo_t* find_timer(int timer_id);

 private:
  SignalSet set_ = 0;
  std::vector<siginfo_t> queue_;
};

struct SignalActions {
  SignalAction& operator[](int signal) { return actions[signal - 1]; }
  const SignalAction& operator[](int signal) const { return actions[signal - 1]; }

  std::array<SignalAction, kSignalMax> actions{};
};

struct ThreadSignals {
  SignalSet blocked = 0;
  // The mask to go back to once the call that replaced it has returned.
  std::optional<SignalSet> saved_blocked;
  PendingSignals pending;
  SignalStack alternate_stack;
  // The last CPU exception, which Linux copies into every signal frame.
  u64 trap_number = 0;
  u64 trap_error = 0;
  u64 trap_address = 0;
};

}  // namespace norn::kernel
