#include "machine/host_processes.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <boost/context/detail/fcontext.hpp>
#include <csignal>

#include "base/check.h"
#include "machine/host_memory.h"

namespace norn::machine {
namespace {

namespace context = boost::context::detail;

constexpr u64 kDriverStackBytes = 8 * kMiB;

// Each spawned process waits for its turns on its own copy of this.
alignas(16) std::array<u8, 16 * kKiB> idle_stack;

// A process that dies while it has the turn would leave all the others waiting.
void on_child_death(int /*signal*/) {
  int status = 0;
  if (waitpid(-1, &status, WNOHANG) <= 0) return;
  if (WIFEXITED(status)) _exit(kInternalErrorStatus);  // It has said why.
  fail("a host process of the simulation was killed");
}

void prepare_home() {
  struct sigaction action {};
  action.sa_handler = on_child_death;
  action.sa_flags = SA_RESTART | SA_NOCLDSTOP;
  sigaction(SIGCHLD, &action, nullptr);
  signal(SIGPIPE, SIG_IGN);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  // Batch tasks do not preempt their waker, so that a hand-over is one context switch.
  const sched_param priority{};
  sched_setscheduler(0, SCHED_BATCH, &priority);
  // A huge page would make 512 pages look written.
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
}

}  // namespace

void HostProcesses::start(const std::function<void()>& body) {
  prepare_home();
  home_.pid = getpid();
  struct Start {
    HostProcess& home;
    const std::function<void()>& body;
  } start{home_, body};
  const std::span<u8> stack = map_shared(kDriverStackBytes);
  const auto entry = [](context::transfer_t from) {
    auto& [home, run] = *static_cast<Start*>(from.data);
    home.idle_context = context::jump_fcontext(from.fctx, nullptr).fctx;
    run();
    _exit(0);
  };
  traveller_ = context::jump_fcontext(
                   context::make_fcontext(stack.data() + stack.size(), stack.size(), entry), &start)
                   .fctx;
  home_.has_turn = 1;
  serve(home_);
}

void HostProcesses::serve(HostProcess& self) {
  for (;;) {
    while (self.has_turn.load(std::memory_order_acquire) == 0) {
      syscall(SYS_futex, &self.has_turn, FUTEX_WAIT, 0, nullptr);
    }
    self.has_turn.store(0, std::memory_order_relaxed);
    traveller_ = context::jump_fcontext(traveller_, nullptr).fctx;
    std::atomic<u32>& next = current_->has_turn;
    next.store(1, std::memory_order_release);
    syscall(SYS_futex, &next, FUTEX_WAKE, 1);
  }
}

void HostProcesses::travel(HostProcess& destination) {
  const Heap heap = current_heap;
  void* idle = std::exchange(current_, &destination)->idle_context;
  destination.idle_context = context::jump_fcontext(idle, nullptr).fctx;
  current_heap = heap;
}

void HostProcesses::spawn(HostProcess& process) {
  go_home();
  // The child reads this after the caller has moved on, so it must be in private memory.
  static struct {
    HostProcesses* all;
    HostProcess* self;
  } newborn;
  newborn = {this, &process};
  const auto entry = [](void* /*unused*/) -> int {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != newborn.all->home_.pid) _exit(0);
    newborn.all->serve(*newborn.self);
  };
  process.pid = clone(entry, idle_stack.data() + idle_stack.size(), CLONE_FILES | SIGCHLD, nullptr);
  if (process.pid < 0) fail_with_errno("cannot start a host process");
}

}  // namespace norn::machine
