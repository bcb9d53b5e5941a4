#include "kernel/time/process_timers.h"

#include <sys/time.h>

#include <algorithm>
#include <climits>

#include "kernel/kernel.h"
#include "kernel/signal/send.h"
#include "kernel/task/container.h"
#include "kernel/task/task.h"

namespace norn::kernel {

SignalTimer::SignalTimer(Process& process, ClockSource source, const siginfo_t& info, Pid thread)
    : process_(process),
      source_(source),
      info_(info),
      thread_(thread),
      timer_(process.kernel.clock, [this] { expire(); }) {}

Nanos SignalTimer::next_expiry() const {
  const Nanos late = source_.read() - expiry_;
  if (late < 0) return expiry_;
  if (interval_ == 0) return kNever;
  return saturating_add(expiry_ + late - late % interval_, interval_);
}

SignalTimer::Setting SignalTimer::get() const {
  // A timer on processor time is still due for up to a tick after its time has come.
  const Nanos next = timer_.armed() ? expiry_ : next_expiry();
  return {next == kNever ? 0 : std::max<Nanos>(next - source_.read(), 1), interval_};
}

void SignalTimer::set(Setting setting, bool absolute) {
  interval_ = setting.value == 0 ? 0 : setting.interval;
  expiry_ =
      setting.value == 0
          ? kNever
          : std::min(saturating_add(setting.value, absolute ? 0 : source_.read()), kNever - 1);
  overruns_ = 0;
  resting_ = false;
  timer_.set(signal() == 0 || expiry_ >= kNever - 1 ? kNever : source_.earliest_time_of(expiry_));
}

void SignalTimer::expire() {
  if (source_.read() < expiry_) return timer_.set(source_.earliest_time_of(expiry_));
  Task* thread = thread_ == 0 ? nullptr : process_.container.find_task(thread_);
  if (thread_ != 0 && thread == nullptr) return;
  const PendingSignals& pending = thread != nullptr ? thread->signals.pending : process_.pending;
  resting_ = true;
  if (pending.has_timer(info_)) return;
  if (thread != nullptr) {
    send_signal(*thread, info_);
  } else {
    send_signal(process_, info_);
  }
}

void SignalTimer::resume() {
  if (!std::exchange(resting_, false)) return;
  if (interval_ != 0) {
    overruns_ = static_cast<int>(std::min<Nanos>((source_.read() - expiry_) / interval_, INT_MAX));
  }
  expiry_ = next_expiry();
  timer_.set(source_.earliest_time_of(expiry_));
}

Result<SignalTimer*> ProcessTimers::interval_timer(int which) {
  constexpr std::array<int, kIntervalTimers> kSignals{SIGALRM, SIGVTALRM, SIGPROF};
  if (static_cast<size_t>(which) >= kIntervalTimers) return Errno{EINVAL};
  if (fixed_[which] == nullptr) {
    const ClockSource source = which == ITIMER_REAL
                                   ? ClockSource::monotonic(process_)
                                   : ClockSource::cpu_time(process_, which == ITIMER_VIRTUAL);
    fixed_[which] =
        std::make_unique<SignalTimer>(process_, source, make_signal_info(kSignals[which]));
  }
  return fixed_[which].get();
}

Result<int> ProcessTimers::create(ClockSource source, siginfo_t info, Pid thread,
                                  bool value_is_id) {
  if (posix_.size() >= std::min(process_.limit(RLIMIT_SIGPENDING), kQueuedSignalsMax) ||
      next_id_ == INT_MAX) {
    return Errno{EAGAIN};
  }
  info.si_timerid = next_id_;
  if (value_is_id) info.si_value.sival_int = next_id_;
  posix_.try_emplace(next_id_, process_, source, info, thread);
  return next_id_++;
}

Result<SignalTimer*> ProcessTimers::find(int id) {
  const auto found = posix_.find(id);
  if (found == posix_.end()) return Errno{EINVAL};
  return &found->second;
}

Status ProcessTimers::remove(int id) { return posix_.erase(id) > 0 ? Status{} : Errno{EINVAL}; }

void ProcessTimers::apply_cpu_limit() {
  const auto enforce = [&](std::unique_ptr<SignalTimer>& timer, u64 seconds, int signal) {
    timer.reset();
    if (seconds >= kNever / kSecond) return;
    timer = std::make_unique<SignalTimer>(process_, ClockSource::cpu_time(process_, false),
                                          make_signal_info(signal));
    timer->set({std::max<Nanos>(static_cast<Nanos>(seconds) * kSecond, 1), kSecond}, true);
  };
  enforce(fixed_[kIntervalTimers], process_.limits[RLIMIT_CPU].rlim_max, SIGKILL);
  enforce(fixed_[kIntervalTimers + 1], process_.limits[RLIMIT_CPU].rlim_cur, SIGXCPU);
}

void ProcessTimers::on_signal_taken(siginfo_t& info) {
  const auto timer = info.si_code == SI_TIMER ? posix_.find(info.si_timerid) : posix_.end();
  if (timer != posix_.end()) {
    timer->second.resume();
    info.si_overrun = timer->second.overruns();
  }
  for (const auto& fixed : fixed_) {
    if (fixed != nullptr && fixed->signal() == info.si_signo) fixed->resume();
  }
}

void ProcessTimers::on_signals_discarded(SignalSet signals) {
  const auto resume = [&](SignalTimer& timer) {
    if (timer.signal() != 0 && (signal_bit(timer.signal()) & signals) != 0) timer.resume();
  };
  for (auto& [id, timer] : posix_) resume(timer);
  for (const auto& fixed : fixed_) {
    if (fixed != nullptr) resume(*fixed);
  }
}

void ProcessTimers::clear() {
  fixed_ = {};
  posix_.clear();
}

}  // namespace norn::kernel
