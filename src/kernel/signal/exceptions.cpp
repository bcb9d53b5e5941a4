#include "kernel/signal/exceptions.h"

#include <sys/mman.h>

#include "kernel/kernel.h"
#include "kernel/mm/address_space.h"
#include "kernel/signal/send.h"
#include "kernel/task/task.h"

namespace norn::kernel {
namespace {

enum Vector : u8 {
  kDivideError = 0,
  kDebug = 1,
  kBreakpoint = 3,
  kInvalidOpcode = 6,
  kStackFault = 12,
  kPageFault = 14,
  kX87Error = 16,
  kAlignmentCheck = 17,
  kSimdError = 19,
};

// Bits of a page fault's error code.
constexpr u32 kWrite = 2;
constexpr u32 kUserMode = 4;
constexpr u32 kFetch = 16;

// Entering a handler is not free. Without this, a handler that always faults would stop time.
constexpr Nanos kExceptionCost = kMicrosecond;

siginfo_t at_address(int signal, int code, u64 address) {
  siginfo_t info = make_signal_info(signal, code);
  info.si_addr = reinterpret_cast<void*>(address);
  return info;
}

siginfo_t describe_page_fault(Task& task, const translator::Exit& exit) {
  const Mapping* mapping = task.space().find(exit.address);
  const u32 access = exit.error_code & (kWrite | kFetch);
  const int needed = (access & kFetch) != 0   ? PROT_EXEC
                     : (access & kWrite) != 0 ? PROT_WRITE
                                              : PROT_READ | PROT_WRITE | PROT_EXEC;
  // Whether the page was present is a cache, so that bit follows from the mapping instead.
  const bool denied = mapping != nullptr && (mapping->protection & needed) == 0;
  task.signals.trap_error = access | kUserMode | (denied && mapping->protection != 0 ? 1 : 0);
  task.signals.trap_address = exit.address;
  if (mapping == nullptr) return at_address(SIGSEGV, SEGV_MAPERR, exit.address);
  if (denied) return at_address(SIGSEGV, SEGV_ACCERR, exit.address);
  return at_address(SIGBUS, BUS_ADRERR, exit.address);  // Past the end of the file.
}

siginfo_t describe(Task& task, const translator::Exit& exit, u8 vector) {
  const u64 rip = task.cpu.rip;
  switch (vector) {
    case kDivideError:
      return at_address(SIGFPE, FPE_INTDIV, rip);
    case kDebug:
      return at_address(SIGTRAP, TRAP_TRACE, rip);
    case kBreakpoint:
      return make_signal_info(SIGTRAP);
    case kInvalidOpcode:
      return at_address(SIGILL, ILL_ILLOPN, rip);
    case kStackFault:
      return make_signal_info(SIGBUS);
    case kPageFault:
      return describe_page_fault(task, exit);
    case kX87Error:
    case kSimdError:
      return at_address(SIGFPE, exit.fpe_code, rip);
    case kAlignmentCheck:
      return make_signal_info(SIGBUS, BUS_ADRALN);
    default:
      return make_signal_info(SIGSEGV);
  }
}

}  // namespace

void raise_exception(Task& task, const translator::Exit& exit) {
  const bool unsupported = exit.reason == translator::Exit::Reason::kUnsupported;
  if (unsupported) task.kernel().note_unsupported(exit.what);
  const u8 vector = unsupported ? u8{kInvalidOpcode} : exit.vector;
  task.signals.trap_number = vector;
  task.signals.trap_error = exit.error_code;
  task.usage.system += kExceptionCost;
  task.clock().advance(kExceptionCost);
  force_signal(task, describe(task, exit, vector));
}

}  // namespace norn::kernel
