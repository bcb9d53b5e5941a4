#include "kernel/task/trace.h"

#include <elf.h>
#include <fmt/core.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "kernel/kernel.h"
#include "kernel/sched/scheduler.h"
#include "kernel/task/container.h"
#include "kernel/task/task_core.h"

namespace norn::kernel {
namespace {

using namespace translator;

user_regs_struct registers_of(const Task& task) {
  constexpr u64 kCodeSegment = 0x33;
  constexpr u64 kStackSegment = 0x2b;
  const Cpu& cpu = task.cpu;
  const auto& r = cpu.regs;
  return {r[kR15],       r[kR14],      r[kR13],    r[kR12],
          r[kRbp],       r[kRbx],      r[kR11],    r[kR10],
          r[kR9],        r[kR8],       r[kRax],    r[kRcx],
          r[kRdx],       r[kRsi],      r[kRdi],    static_cast<u64>(task.current_call),
          cpu.rip,       kCodeSegment, cpu.rflags, r[kRsp],
          kStackSegment, cpu.fs_base,  cpu.gs_base};
}

Status copy_register_set(Task& tracer, const Task& target, u64 kind, GuestPtr<iovec> where) {
  constexpr size_t kLegacyFpuBytes = 512;
  iovec buffer = TRY(tracer.memory().load(where));
  const user_regs_struct registers = registers_of(target);
  const XsaveImage fpu = target.cpu.fpu.save();
  if (kind != NT_PRSTATUS && kind != NT_FPREGSET && kind != NT_X86_XSTATE) return Errno{EINVAL};
  const size_t size = kind == NT_PRSTATUS   ? sizeof registers
                      : kind == NT_FPREGSET ? kLegacyFpuBytes
                                            : fpu.size();
  buffer.iov_len = std::min(buffer.iov_len, size);
  const void* source = kind == NT_PRSTATUS ? static_cast<const void*>(&registers) : fpu.data();
  TRY(tracer.memory().write(reinterpret_cast<u64>(buffer.iov_base), source, buffer.iov_len));
  return tracer.memory().store(where, buffer);
}

Status attach(Task& tracer, Task& target) {
  if (&target.process() == &tracer.process() || target.core->tracer != nullptr ||
      !may_inspect(tracer, target)) {
    return Errno{EPERM};
  }
  target.core->tracer = &tracer.process();
  target.core->unreported_trace_stop = true;
  target.core->check_signals = true;
  tracer.process().tracees.push_back(target.tid);
  return {};
}

void detach(Task& target) {
  target.core->tracer = nullptr;
  if (target.state == Task::State::kStopped) target.kernel().scheduler->make_runnable(target);
}

Status inspect(Task& tracer, Task& target, long request, u64 address, u64 data) {
  switch (request) {
    case PTRACE_GETREGS:
      return tracer.memory().store(GuestPtr<user_regs_struct>{data}, registers_of(target));
    case PTRACE_GETREGSET:
      return copy_register_set(tracer, target, address, {data});
    case PTRACE_PEEKTEXT:
    case PTRACE_PEEKDATA: {
      Result<u64> word = target.memory().load(GuestPtr<u64>{address});
      return word.ok() ? tracer.memory().store(GuestPtr<u64>{data}, word.value()) : Errno{EIO};
    }
    case PTRACE_DETACH:
      std::erase(tracer.process().tracees, target.tid);
      detach(target);
      return {};
    default:
      return tracer.unsupported(fmt::format("ptrace request {}", request), EIO);
  }
}

}  // namespace

bool may_inspect(const Task& task, const Task& target) {
  const Credentials& own = task.credentials;
  const auto all_are = [](const Credentials::Ids& ids, u32 id) {
    return ids.real == id && ids.effective == id && ids.saved == id;
  };
  return &task.process() == &target.process() || own.can(CAP_SYS_PTRACE) ||
         (all_are(target.credentials.uid, own.uid.real) &&
          all_are(target.credentials.gid, own.gid.real) && target.process().dumpable);
}

Result<long> trace(Task& tracer, long request, Pid tid, u64 address, u64 data) {
  if (request == PTRACE_TRACEME || request == PTRACE_SEIZE) {
    return tracer.unsupported(fmt::format("ptrace request {}", request), EPERM);
  }
  Task* target = tracer.container().find_task(tid);
  if (target == nullptr) return Errno{ESRCH};
  if (request == PTRACE_ATTACH) {
    TRY(attach(tracer, *target));
  } else if (target->core->tracer == &tracer.process()) {
    TRY(inspect(tracer, *target, request, address, data));
  } else {
    return Errno{ESRCH};
  }
  return 0;
}

void detach_tracees(Process& tracer) {
  for (const Pid tid : std::exchange(tracer.tracees, {})) {
    Task* target = tracer.container.find_task(tid);
    if (target != nullptr && target->core->tracer == &tracer) detach(*target);
  }
}

}  // namespace norn::kernel
