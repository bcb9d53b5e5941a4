#pragma once

#include <array>
#include <optional>
#include <vector>

#include "kernel/abi/signal.h"

namespace norn::kernel {

// For one queue, whatever RLIMIT_SIGPENDING says.
constexpr u64 kQueuedSignalsMax = 16'384;

// Signals sent and not yet taken, for one thread or for a whole process.
class PendingSignals {
 public:
  SignalSet set() const { return set_; }
  size_t size() const { return queue_.size(); }
  // A standard signal that is already pending is not queued again.
  void add(const siginfo_t& info);
  // Faults first, then the lowest number; 0 if there is none.
  int next(SignalSet allowed) const;
  std::optional<siginfo_t> take(SignalSet allowed);
  void remove(SignalSet signals);
  // Whether the POSIX timer that sends `info` has a signal queued.
  bool has_timer(const siginfo_t& info) const;

 private:
  SignalSet set_ = 0;
  std::vector<siginfo_t> queue_;
};

// What a signal does when it is delivered.
enum class Disposition : u8 { kHandle, kIgnore, kStop, kTerminate, kCrash };

constexpr SignalSet kStopSignals =
    signal_bit(SIGSTOP) | signal_bit(SIGTSTP) | signal_bit(SIGTTIN) | signal_bit(SIGTTOU);

struct SignalActions {
  Disposition disposition(int signal) const;
  // For execve: what was ignored stays so.
  void reset_handlers();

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
