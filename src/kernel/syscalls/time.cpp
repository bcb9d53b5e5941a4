#include <sys/time.h>
#include <sys/times.h>
#include <sys/timex.h>

#include "kernel/mm/address_space.h"
#include "kernel/signal/send.h"
#include "kernel/syscalls/families.h"
#include "kernel/task/container.h"
#include "kernel/task/task.h"
#include "kernel/task/wait.h"
#include "kernel/time/process_timers.h"

namespace norn::kernel {
namespace {

Status sys_clock_gettime(Task& task, int clock, GuestPtr<timespec> out) {
  return task.memory().store(out, to_timespec(TRY(ClockSource::of(task, clock)).read()));
}

Status sys_clock_getres(Task& task, int clock, GuestPtr<timespec> out) {
  TRY(ClockSource::of(task, clock));
  const bool coarse = clock == CLOCK_REALTIME_COARSE || clock == CLOCK_MONOTONIC_COARSE;
  return task.memory().store_unless_null(out, to_timespec(coarse ? kMillisecond : 1));
}

Status sys_gettimeofday(Task& task, GuestPtr<timeval> out, GuestPtr<struct timezone> zone) {
  TRY(task.memory().store_unless_null(out, to_timeval(task.clock().realtime())));
  return task.memory().store_unless_null(zone, {});
}

Result<time_t> sys_time(Task& task, GuestPtr<time_t> out) {
  const time_t seconds = task.clock().realtime() / kSecond;
  TRY(task.memory().store_unless_null(out, seconds));
  return seconds;
}

// As in any container, nobody may set the clock.
Status sys_settimeofday(Task& /*task*/) { return Errno{EPERM}; }

Status sys_clock_settime(Task& task, int clock, GuestPtr<timespec> time) {
  if (clock != CLOCK_REALTIME) return Errno{EINVAL};
  TRY(to_nanos(TRY(task.memory().load(time))));
  return Errno{EPERM};
}

Result<int> sys_adjtimex(Task& task, GuestPtr<timex> state) {
  const u32 modes = TRY(task.memory().load(state)).modes;
  if (modes != 0 && modes != ADJ_OFFSET_SS_READ) return Errno{EPERM};
  TRY(task.memory().store(state, {.modes = modes,
                                  .precision = 1,
                                  .time = to_timeval(task.clock().realtime()),
                                  .tick = kClockTick / kMicrosecond}));
  return TIME_OK;
}

Result<int> sys_clock_adjtime(Task& task, int clock, GuestPtr<timex> state) {
  TRY(ClockSource::of(task, clock));
  return clock == CLOCK_REALTIME ? sys_adjtimex(task, state) : Errno{EOPNOTSUPP};
}

Result<ClockSource> timer_clock(Task& task, int clock) {
  if (clock == CLOCK_MONOTONIC_RAW || clock == CLOCK_REALTIME_COARSE ||
      clock == CLOCK_MONOTONIC_COARSE) {
    return Errno{EOPNOTSUPP};
  }
  return ClockSource::of(task, clock);
}

Status sys_clock_nanosleep(Task& task, int clock, int flags, GuestPtr<timespec> request,
                           GuestPtr<timespec> remaining) {
  if (clock == CLOCK_THREAD_CPUTIME_ID) return Errno{EOPNOTSUPP};
  const ClockSource source = TRY(timer_clock(task, clock));
  const bool absolute = (flags & TIMER_ABSTIME) != 0;
  const Nanos wanted = TRY(to_nanos(TRY(task.memory().load(request))));
  const Nanos end = absolute ? wanted : saturating_add(source.read(), wanted);
  while (source.read() < end) {
    // Linux lets a sleep run over by the timer slack, which also keeps a polling loop cheap.
    const Nanos deadline =
        saturating_add(source.earliest_time_of(end), static_cast<Nanos>(task.hints.timer_slack_ns));
    if (task.sleep(deadline).error() != kRestart || source.read() >= end) continue;
    if (!absolute)
      TRY(task.memory().store_unless_null(remaining, to_timespec(end - source.read())));
    return Errno{EINTR};
  }
  return {};
}

Status sys_nanosleep(Task& task, GuestPtr<timespec> request, GuestPtr<timespec> remaining) {
  return sys_clock_nanosleep(task, CLOCK_MONOTONIC, 0, request, remaining);
}

itimerval to_itimerval(SignalTimer::Setting setting) {
  // Rounding down to zero would say that the timer is off.
  return {to_timeval(setting.interval),
          to_timeval(setting.value == 0 ? 0 : std::max(setting.value, kMicrosecond))};
}

Status sys_getitimer(Task& task, int which, GuestPtr<itimerval> out) {
  return task.memory().store(
      out, to_itimerval(TRY(task.process().timers->interval_timer(which))->get()));
}

Status sys_setitimer(Task& task, int which, GuestPtr<itimerval> in, GuestPtr<itimerval> out) {
  const itimerval wanted = in ? TRY(task.memory().load(in)) : itimerval{};
  const SignalTimer::Setting setting{TRY(to_nanos(wanted.it_value)),
                                     TRY(to_nanos(wanted.it_interval))};
  SignalTimer& timer = *TRY(task.process().timers->interval_timer(which));
  const itimerval old = to_itimerval(timer.get());
  timer.set(setting);
  return task.memory().store_unless_null(out, old);
}

Result<u32> sys_alarm(Task& task, u32 seconds) {
  SignalTimer& timer = *TRY(task.process().timers->interval_timer(ITIMER_REAL));
  const Nanos left = timer.get().value;
  timer.set({seconds * kSecond, 0});
  return left == 0 ? 0 : std::max<u32>(saturating_add(left, kSecond / 2) / kSecond, 1);
}

Status sys_timer_create(Task& task, int clock, GuestPtr<sigevent> in, GuestPtr<int> out) {
  const sigevent event = in ? TRY(task.memory().load(in))
                            : sigevent{.sigev_signo = SIGALRM, .sigev_notify = SIGEV_SIGNAL};
  const ClockSource source = TRY(timer_clock(task, clock));
  const int how = event.sigev_notify;
  if (how != SIGEV_NONE &&
      ((how != SIGEV_SIGNAL && how != SIGEV_THREAD && how != SIGEV_THREAD_ID) ||
       event.sigev_signo < 1 || event.sigev_signo > kSignalMax)) {
    return Errno{EINVAL};
  }
  const Pid thread = how == SIGEV_THREAD_ID ? event._sigev_un._tid : 0;
  if (how == SIGEV_THREAD_ID) {
    const Task* target = task.container().find_task(thread);
    if (target == nullptr || &target->process() != &task.process()) return Errno{EINVAL};
  }
  siginfo_t info = make_signal_info(how == SIGEV_NONE ? 0 : event.sigev_signo, SI_TIMER);
  info.si_value = event.sigev_value;
  ProcessTimers& timers = *task.process().timers;
  const int id = TRY(timers.create(source, info, thread, !in));
  const Status stored = task.memory().store(out, id);
  if (!stored.ok()) timers.remove(id).ignore();
  return stored;
}

Status sys_timer_gettime(Task& task, int id, GuestPtr<itimerspec> out) {
  const SignalTimer::Setting setting = TRY(task.process().timers->find(id))->get();
  return task.memory().store(out, {to_timespec(setting.interval), to_timespec(setting.value)});
}

Status sys_timer_settime(Task& task, int id, int flags, GuestPtr<itimerspec> in,
                         GuestPtr<itimerspec> out) {
  if (!in) return Errno{EINVAL};
  const itimerspec wanted = TRY(task.memory().load(in));
  const SignalTimer::Setting setting{TRY(to_nanos(wanted.it_value)),
                                     TRY(to_nanos(wanted.it_interval))};
  SignalTimer& timer = *TRY(task.process().timers->find(id));
  const Status reported = out ? sys_timer_gettime(task, id, out) : Status{};
  timer.set(setting, (flags & TIMER_ABSTIME) != 0);
  return reported;
}

Result<int> sys_timer_getoverrun(Task& task, int id) {
  return TRY(task.process().timers->find(id))->overruns();
}

Status sys_timer_delete(Task& task, int id) { return task.process().timers->remove(id); }

Result<clock_t> sys_times(Task& task, GuestPtr<tms> out) {
  const CpuUsage own = task.process().usage();
  const CpuUsage& children = task.process().reaped_children_usage;
  TRY(task.memory().store_unless_null(
      out, {own.user / kClockTick, own.system / kClockTick, children.user / kClockTick,
            children.system / kClockTick}));
  return task.clock().monotonic() / kClockTick;
}

Status sys_getrusage(Task& task, int who, GuestPtr<rusage> out) {
  if (who == RUSAGE_CHILDREN) {
    return task.memory().store(out, to_rusage(task.process().reaped_children_usage, 0));
  }
  if (who != RUSAGE_SELF && who != RUSAGE_THREAD) return Errno{EINVAL};
  return task.memory().store(out,
                             to_rusage(who == RUSAGE_SELF ? task.process().usage() : task.usage,
                                       task.space().resident_estimate_bytes()));
}

constexpr const char* kFixedClock = "The clock cannot be set, as in a container";
constexpr std::array kCalls{
    row<sys_clock_gettime>(SYS_clock_gettime),
    row<sys_clock_getres>(SYS_clock_getres),
    row<sys_gettimeofday>(SYS_gettimeofday),
    row<sys_time>(SYS_time),
    row<sys_settimeofday>(SYS_settimeofday, kFixedClock),
    row<sys_clock_settime>(SYS_clock_settime, kFixedClock),
    row<sys_adjtimex>(SYS_adjtimex, kFixedClock),
    row<sys_clock_adjtime>(SYS_clock_adjtime, kFixedClock),
    row<sys_clock_nanosleep>(SYS_clock_nanosleep),
    row<sys_nanosleep>(SYS_nanosleep),
    row<sys_getitimer>(SYS_getitimer),
    row<sys_setitimer>(SYS_setitimer),
    row<sys_alarm>(SYS_alarm),
    row<sys_timer_create>(SYS_timer_create),
    row<sys_timer_gettime>(SYS_timer_gettime),
    row<sys_timer_settime>(SYS_timer_settime),
    row<sys_timer_getoverrun>(SYS_timer_getoverrun),
    row<sys_timer_delete>(SYS_timer_delete),
    row<sys_times>(SYS_times),
    row<sys_getrusage>(SYS_getrusage, "No page fault or block counts"),
};

}  // namespace

SyscallFamily time_calls() { return kCalls; }

}  // namespace norn::kernel
