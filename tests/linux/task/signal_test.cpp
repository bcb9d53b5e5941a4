#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <ucontext.h>

#include <atomic>
#include <csetjmp>
#include <thread>
#include <vector>

#include "streams.h"

namespace streams {
namespace {

using Handler = void (*)(int, siginfo_t*, void*);

// Installs a handler until the end of a block.
class Handling {
 public:
  Handling(int signal, Handler handler, int flags = 0) : signal_(signal) {
    struct sigaction action {};
    action.sa_sigaction = handler;
    action.sa_flags = flags | SA_SIGINFO;
    EXPECT_EQ(sigaction(signal, &action, &old_), 0);
  }
  ~Handling() { sigaction(signal_, &old_, nullptr); }

 private:
  int signal_;
  struct sigaction old_ {};
};

std::atomic<int> handled;
siginfo_t last_info;
sigjmp_buf escape;

void count(int /*signal*/, siginfo_t* info, void* /*context*/) {
  last_info = *info;
  ++handled;
}

void leave(int /*signal*/, siginfo_t* info, void* /*context*/) {
  last_info = *info;
  siglongjmp(escape, 1);
}

// Keeps sending SIGALRM, so that one arrives during whatever call comes next.
class Alarms {
 public:
  explicit Alarms(int flags, Handler handler = count) : handling_(SIGALRM, handler, flags) {
    ualarm(2000, 2000);
  }
  ~Alarms() { ualarm(0, 0); }

 private:
  Handling handling_;
};

TEST(Fault, CarriesItsCodeAndAddress) {
  const struct {
    const char* name;
    void (*provoke)();
    int signal;
    int code;
  } cases[] = {
      {"division",
       [] {
         asm volatile("xor %%ecx, %%ecx; div %%ecx" ::: "rax", "rcx", "rdx");
       },
       SIGFPE, FPE_INTDIV},
      {"ud2", [] { asm volatile("ud2"); }, SIGILL, ILL_ILLOPN},
      {"int3", [] { asm volatile("int3"); }, SIGTRAP, SI_KERNEL},
      {"privileged", [] { asm volatile("hlt"); }, SIGSEGV, SI_KERNEL},
      {"null", [] { asm volatile("movb $1, 8"); }, SIGSEGV, SEGV_MAPERR},
      {"constant", [] { *const_cast<volatile char*>("text") = 0; }, SIGSEGV, SEGV_ACCERR},
      {"data as code", [] { reinterpret_cast<void (*)()> (&last_info)(); }, SIGSEGV, SEGV_ACCERR},
      {"not canonical", [] { *reinterpret_cast<volatile char*>(1UL << 62) = 0; }, SIGSEGV,
       SI_KERNEL},
  };
  for (const auto& c : cases) {
    const Handling handling(c.signal, leave);
    last_info = {};
    if (sigsetjmp(escape, 1) == 0) c.provoke();
    EXPECT_EQ(last_info.si_signo, c.signal) << c.name;
    EXPECT_EQ(last_info.si_code, c.code) << c.name;
  }
}

TEST(Fault, ResumesWithTheRegistersThatItsHandlerLeaves) {
  const Handling handling(SIGILL, [](int, siginfo_t*, void* context) {
    mcontext_t& machine = static_cast<ucontext_t*>(context)->uc_mcontext;
    machine.gregs[REG_RIP] += 2;
    machine.gregs[REG_RBX] += 1;
    machine.fpregs->_xmm[3].element[0] += 2;
  });
  long integer = 10;
  int vector = 20;
  asm volatile("movd %1, %%xmm3; ud2; movd %%xmm3, %1" : "+b"(integer), "+d"(vector) : : "xmm3");
  EXPECT_EQ(integer, 11);
  EXPECT_EQ(vector, 22);
}

TEST(Fault, OfAFullStackRunsOnTheAlternateOne) {
  std::thread([] {
    std::vector<char> room(1 << 16);
    const stack_t stack{room.data(), 0, room.size()};
    ASSERT_EQ(sigaltstack(&stack, nullptr), 0);
    const Handling handling(SIGSEGV, leave, SA_ONSTACK);
    last_info = {};
    if (sigsetjmp(escape, 1) == 0) asm volatile("1: call 1b");
    EXPECT_EQ(last_info.si_signo, SIGSEGV);
    const stack_t off{nullptr, SS_DISABLE};
    EXPECT_EQ(sigaltstack(&off, nullptr), 0);
  }).join();
}

TEST(Signal, StandardOnesMergeAndRealtimeOnesQueue) {
  for (const auto& [signal, expected] : {std::pair{SIGUSR1, 1}, std::pair{SIGRTMIN, 3}}) {
    BlockedSignal blocked(signal);
    for (int i = 0; i < 3; ++i) sigqueue(getpid(), signal, {.sival_int = i});
    int taken = 0;
    while (blocked.take()) EXPECT_EQ(blocked.info.si_value.sival_int, taken++);
    EXPECT_EQ(taken, expected);
  }
}

TEST(Signal, ABlockedOneStaysPendingThoughIgnored) {
  BlockedSignal blocked(SIGURG);
  kill(getpid(), SIGURG);
  EXPECT_TRUE(blocked.take());
  kill(getpid(), SIGURG);
  signal(SIGURG, SIG_IGN);
  EXPECT_FALSE(blocked.take());
  signal(SIGURG, SIG_DFL);
}

TEST(Signal, GoesToAThreadThatDoesNotBlockIt) {
  static std::atomic<pid_t> receiver;
  const Handling handling(SIGUSR2, [](int, siginfo_t*, void*) { receiver = gettid(); });
  std::atomic<pid_t> willing = 0;
  std::thread other([&] {
    willing = gettid();
    while (receiver == 0) usleep(1000);
  });
  const BlockedSignal blocked(SIGUSR2);
  kill(getpid(), SIGUSR2);
  other.join();
  EXPECT_EQ(receiver, willing);
}

TEST(Signal, RestartsAReadOnlyIfAsked) {
  static int writer;
  const Pair pipe = make_pipe();
  writer = pipe.writer;
  {
    const Alarms alarms(0);
    EXPECT_EQ(get(pipe.reader), error_text(EINTR));
  }
  handled = 0;
  const Alarms alarms(SA_RESTART, [](int, siginfo_t*, void*) {
    if (++handled == 3) put(writer, "late");
  });
  EXPECT_EQ(get(pipe.reader), "late");
}

TEST(Signal, NeverRestartsASleep) {
  const Alarms alarms(SA_RESTART);
  const timespec minute{60, 0};
  timespec left{};
  EXPECT_EQ(outcome(nanosleep(&minute, &left)), -EINTR);
  EXPECT_GT(left.tv_sec, 30);
  EXPECT_EQ(outcome(pause()), -EINTR);
}

TEST(Signal, SuspendingRestoresTheMask) {
  const Handling handling(SIGUSR1, count);
  const BlockedSignal blocked(SIGUSR1);
  handled = 0;
  raise(SIGUSR1);
  sigset_t mask;
  sigemptyset(&mask);
  EXPECT_EQ(outcome(sigsuspend(&mask)), -EINTR);
  EXPECT_EQ(handled, 1);
  sigprocmask(SIG_BLOCK, nullptr, &mask);
  EXPECT_EQ(sigismember(&mask, SIGUSR1), 1);
}

TEST(Timer, CountsWhatItMissed) {
  BlockedSignal blocked(SIGRTMIN);
  sigevent event{
      .sigev_value = {.sival_int = 42}, .sigev_signo = SIGRTMIN, .sigev_notify = SIGEV_SIGNAL};
  timer_t timer{};
  ASSERT_EQ(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
  const itimerspec each_millisecond{{0, 1'000'000}, {0, 1'000'000}};
  timer_settime(timer, 0, &each_millisecond, nullptr);
  usleep(20'000);
  ASSERT_TRUE(blocked.take());
  EXPECT_EQ(blocked.info.si_code, SI_TIMER);
  EXPECT_EQ(blocked.info.si_value.sival_int, 42);
  EXPECT_GE(blocked.info.si_overrun, 18);
  EXPECT_EQ(timer_delete(timer), 0);
  EXPECT_EQ(outcome(timer_delete(timer)), -EINVAL);
}

TEST(Timer, OnProcessorTimeWaitsForWork) {
  const Handling handling(SIGPROF, count);
  handled = 0;
  const itimerval once{{}, {0, 30'000}};
  setitimer(ITIMER_PROF, &once, nullptr);
  usleep(50'000);
  EXPECT_EQ(handled, 0);
  while (handled == 0) {
  }
  itimerval left{};
  getitimer(ITIMER_PROF, &left);
  EXPECT_EQ(left.it_value.tv_usec, 0);
}

TEST(Timer, AlarmReturnsWhatWasLeft) {
  EXPECT_EQ(alarm(1000), 0);
  EXPECT_GT(alarm(0), 900);
  EXPECT_EQ(alarm(0), 0);
}

TEST(Clock, RefusesWhatLinuxRefuses) {
  const timespec brief{0, 1};
  const timespec bad{0, 1'000'000'000};
  timespec now{};
  EXPECT_EQ(outcome(clock_gettime(99, &now)), -EINVAL);
  EXPECT_EQ(clock_nanosleep(CLOCK_MONOTONIC, 0, &bad, nullptr), EINVAL);
  EXPECT_EQ(clock_nanosleep(CLOCK_MONOTONIC_RAW, 0, &brief, nullptr), EOPNOTSUPP);
  EXPECT_EQ(clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &brief, nullptr), 0);
}

TEST(Affinity, DecidesWhichProcessorAThreadIsOn) {
  std::thread([] {
    cpu_set_t allowed;
    ASSERT_EQ(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (!CPU_ISSET(cpu, &allowed)) continue;
      cpu_set_t only;
      CPU_ZERO(&only);
      CPU_SET(cpu, &only);
      ASSERT_EQ(sched_setaffinity(0, sizeof only, &only), 0);
      EXPECT_EQ(sched_getcpu(), cpu);
    }
  }).join();
}

}  // namespace
}  // namespace streams
