#pragma once

#include <array>
#include <map>
#include <memory>

#include "kernel/abi/signal.h"
#include "kernel/time/clock.h"
#include "kernel/time/clock_source.h"

namespace norn::kernel {

// A timer that sends a signal. As in Linux, a periodic one rests while its signal is pending, and
// counts what it missed when the signal is taken.
class SignalTimer : Pinned {
 public:
  struct Setting {
    Nanos value = 0;  // 0 for a timer that is off.
    Nanos interval = 0;
  };

  // Signal 0 sends nothing. Thread 0 means the process.
  SignalTimer(Process& process, ClockSource source, const siginfo_t& info, Pid thread = 0);

  Setting get() const;
  void set(Setting setting, bool absolute = false);
  int signal() const { return info_.si_signo; }
  int overruns() const { return overruns_; }
  // Its signal is no longer pending.
  void resume();

 private:
  void expire();
  Nanos next_expiry() const;

  Process& process_;
  ClockSource source_;
  siginfo_t info_;
  Pid thread_;
  Timer timer_;
  Nanos expiry_ = kNever;  // On `source_`.
  Nanos interval_ = 0;
  bool resting_ = false;
  int overruns_ = 0;
};

// A process's interval timers, POSIX timers and limit on processor time.
class ProcessTimers : Pinned {
 public:
  explicit ProcessTimers(Process& process) : process_(process) {}

  // `which` is ITIMER_REAL, ITIMER_VIRTUAL or ITIMER_PROF.
  Result<SignalTimer*> interval_timer(int which);
  // Without `info.si_value` set, pass `value_is_id`.
  Result<int> create(ClockSource source, siginfo_t info, Pid thread, bool value_is_id);
  Result<SignalTimer*> find(int id);
  Status remove(int id);
  void apply_cpu_limit();

  // Fills in a POSIX timer's overruns.
  void on_signal_taken(siginfo_t& info);
  void on_signals_discarded(SignalSet signals);
  void delete_posix_timers() { posix_.clear(); }
  void clear();

 private:
  static constexpr size_t kIntervalTimers = 3;

  Process& process_;
  // The interval timers, and then those for the soft and the hard limit.
  std::array<std::unique_ptr<SignalTimer>, kIntervalTimers + 2> fixed_;
  std::map<int, SignalTimer> posix_;
  int next_id_ = 0;
};

}  // namespace norn::kernel
