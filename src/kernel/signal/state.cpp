#include "kernel/signal/state.h"

#include <algorithm>
#include <bit>

namespace norn::kernel {
namespace {

constexpr SignalSet kFaults = signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGILL) |
                              signal_bit(SIGTRAP) | signal_bit(SIGFPE) | signal_bit(SIGSYS);

}  // namespace

void PendingSignals::add(const siginfo_t& info) {
  const SignalSet bit = signal_bit(info.si_signo);
  const bool queues = info.si_signo >= kFirstRealtimeSignal || info.si_code == SI_TIMER;
  if ((set_ & bit) != 0 && (!queues || queue_.size() >= kQueuedSignalsMax)) return;
  set_ |= bit;
  queue_.push_back(info);
}

int PendingSignals::next(SignalSet allowed) const {
  const SignalSet ready = set_ & allowed;
  if (ready == 0) return 0;
  return std::countr_zero((ready & kFaults) != 0 ? ready & kFaults : ready) + 1;
}

std::optional<siginfo_t> PendingSignals::take(SignalSet allowed) {
  const int signal = next(allowed);
  if (signal == 0) return std::nullopt;
  const auto is_it = [signal](const siginfo_t& info) { return info.si_signo == signal; };
  const auto first = std::ranges::find_if(queue_, is_it);
  const siginfo_t info = *first;
  if (std::none_of(first + 1, queue_.end(), is_it)) set_ &= ~signal_bit(signal);
  queue_.erase(first);
  return info;
}

void PendingSignals::remove(SignalSet signals) {
  if ((set_ & signals) == 0) return;
  std::erase_if(queue_,
                [&](const siginfo_t& info) { return (signal_bit(info.si_signo) & signals) != 0; });
  set_ &= ~signals;
}

bool PendingSignals::has_timer(const siginfo_t& info) const {
  return info.si_code == SI_TIMER && std::ranges::any_of(queue_, [&](const siginfo_t& queued) {
           return queued.si_code == SI_TIMER && queued.si_timerid == info.si_timerid;
         });
}

Disposition SignalActions::disposition(int signal) const {
  constexpr SignalSet kIgnored =
      signal_bit(SIGCHLD) | signal_bit(SIGCONT) | signal_bit(SIGURG) | signal_bit(SIGWINCH);
  constexpr SignalSet kProgramErrors = kFaults | signal_bit(SIGABRT);
  const u64 handler = (*this)[signal].handler;
  const SignalSet bit = signal_bit(signal);
  if (handler > SignalAction::kIgnore) return Disposition::kHandle;
  if (handler == SignalAction::kIgnore || (bit & kIgnored) != 0) return Disposition::kIgnore;
  if ((bit & kStopSignals) != 0) return Disposition::kStop;
  return (bit & kProgramErrors) != 0 ? Disposition::kCrash : Disposition::kTerminate;
}

void SignalActions::reset_handlers() {
  for (SignalAction& action : actions) {
    action = {action.handler == SignalAction::kIgnore ? action.handler : SignalAction::kDefault};
  }
}

}  // namespace norn::kernel
