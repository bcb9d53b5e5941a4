#include "kernel/syscalls/dispatch.h"

#include <fmt/core.h>
#include <seccomp.h>

#include <cstdlib>

#include "kernel/event_sink.h"
#include "kernel/kernel.h"
#include "kernel/signal/deliver.h"
#include "kernel/signal/send.h"
#include "kernel/syscalls/families.h"
#include "kernel/syscalls/strace.h"
#include "kernel/task/task_core.h"

namespace norn::kernel {
namespace {

using namespace translator;

// About what a simple call takes on Linux, where reading the clock needs no call at all.
constexpr Nanos kCallCost = 500;
constexpr Nanos kClockReadCost = 40;

// Filled before any host process is cloned, and constant from then on.
const auto kTable = [] {
  std::array<const Syscall*, kSyscallCount> table{};
#define NORN_ADD_FAMILY(name)                     \
  for (const Syscall& call : name##_calls()) {    \
    NORN_CHECK(table.at(call.number) == nullptr); \
    table[call.number] = &call;                   \
  }
  NORN_SYSCALL_FAMILIES(NORN_ADD_FAMILY)
#undef NORN_ADD_FAMILY
  return table;
}();

void charge(Task& task, i64 number) {
  const bool reads_clock =
      number == SYS_clock_gettime || number == SYS_gettimeofday || number == SYS_time;
  (reads_clock ? task.usage.user : task.usage.system) += reads_clock ? kClockReadCost : kCallCost;
  task.clock().advance(reads_clock ? kClockReadCost : kCallCost);
}

void record_call(Kernel& kernel, i64 number, const SyscallArguments& arguments) {
  kernel.digest.add(mix(kernel.instructions, number));
  kernel.digest.add(arguments.data(), sizeof arguments);
  if (++kernel.syscalls < kernel.next_checkpoint_call) return;
  kernel.next_checkpoint_call = kernel.syscalls + kernel.syscalls / 2 + 1;
  kernel.checkpoints.push_back({kernel.instructions, kernel.digest.value()});
}

void restore_signal_mask(Task& task) {
  if (task.signals.saved_blocked) {
    set_blocked_signals(task, *std::exchange(task.signals.saved_blocked, std::nullopt));
  }
}

}  // namespace

const Syscall* find_syscall(u64 number) {
  return number < kTable.size() ? kTable[number] : nullptr;
}

std::string syscall_name(i64 number) {
  char* known = number < 0
                    ? nullptr
                    : seccomp_syscall_resolve_num_arch(SCMP_ARCH_X86_64, static_cast<int>(number));
  std::string name = known != nullptr ? known : fmt::format("syscall {}", number);
  std::free(known);
  return name;
}

void dispatch_syscall(Task& task) {
  Kernel& kernel = task.kernel();
  auto& regs = task.cpu.regs;
  const i64 number = static_cast<i32>(regs[kRax]);
  const SyscallArguments arguments{regs[kRdi], regs[kRsi], regs[kRdx],
                                   regs[kR10], regs[kR8],  regs[kR9]};
  record_call(kernel, number, arguments);
  charge(task, number);

  task.current_call = number;
  if (kernel.sink.profiling) kernel.sink.on_call(task);
  const Syscall* call = find_syscall(number);
  const std::string traced = kernel.sink.tracing ? describe_call(task, number, arguments) : "";
  Result<long> result = call != nullptr ? call->handler(task, arguments)
                                        : task.unsupported(syscall_name(number), ENOSYS);
  if (kernel.sink.tracing) kernel.sink.on_trace(traced + describe_result(task, result));
  task.current_call = -1;

  regs[kRax] = result.ok() ? result.value() : -static_cast<long>(result.error());
  kernel.digest.add(regs[kRax]);
  const bool interrupted =
      result.is(EINTR) || result.error() == kRestart || result.error() == kAlwaysRestart;
  if (interrupted) deliver_signals(task, result.error(), number);
  restore_signal_mask(task);
}

}  // namespace norn::kernel
