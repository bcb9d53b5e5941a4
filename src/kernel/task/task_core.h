#pragma once

#include <array>
#include <optional>

#include "kernel/task/task.h"
#include "machine/machine.h"

namespace norn::kernel {

// The parts of a task that only the scheduler, signals and its life cycle touch.
struct TaskCore {
  // What an unlocked read-modify-write loaded before its thread was held.
  struct EarlyLoad {
    u64 address = 0;
    u16 size = 0;
    std::array<u8, 8> bytes{};
  };

  explicit TaskCore(Task& task);

  machine::FiberId fiber{};
  Timer sleep_timer;
  timeline::DrawStream schedule_draws;
  u64 priority = 0;
  Nanos runnable_since = 0;

  bool pass_stop = false;  // A hold has dealt with the instruction at rip.
  std::optional<EarlyLoad> early_load;

  bool dying = false;
  bool check_signals = false;     // Like Linux's TIF_SIGPENDING: a signal was aimed at this thread.
  SignalSet awaited_signals = 0;  // Blocked, but sigtimedwait wants them.
  Process* tracer = nullptr;      // It stays stopped while it has one.
  bool unreported_trace_stop = false;

  // What a new task does on its own fiber before its first instruction.
  std::function<void(Task&)> prologue;
  GuestPtr<Pid> clear_tid_at_exit;
  GuestPtr<u64> robust_list;
  struct {
    u64 address = 0;
    u32 signature = 0;
    bool interrupted = false;
    bool migrated = false;
  } rseq;

  // A vfork parent waits here, for as long as it holds the other reference.
  std::shared_ptr<WaitQueue> vfork_done;
};

}  // namespace norn::kernel
