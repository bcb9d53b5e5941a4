#include "machine/guest_faults.h"

#include <execinfo.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "base/check.h"
#include "base/heap_scope.h"
#include "machine/host_memory.h"
#include "machine/window.h"

// Returns how many bytes are left. After a fault, the handler resumes at the second label.
extern "C" size_t norn_copy(void* to, const void* from, size_t size);
extern "C" const char norn_copy_access[];
extern "C" const char norn_copy_done[];
asm(R"(
  .text
  .type norn_copy, @function
norn_copy:
  mov %rdx, %rcx
norn_copy_access:
  rep movsb
norn_copy_done:
  mov %rcx, %rax
  ret
  .size norn_copy, . - norn_copy
)");

namespace norn::machine {
namespace {

constexpr greg_t kPageFault = 14;
constexpr greg_t kWriteAccess = 2;

// These belong to each host process, and do not change once it runs a guest.
FaultResolver* resolver = nullptr;
alignas(16) std::array<u8, 256 * kKiB> handler_stack;

[[noreturn]] void report_own_fault(const siginfo_t& info, const greg_t* registers) {
  dprintf(STDERR_FILENO, "norn: internal error: signal %d at %#llx, address %p\n", info.si_signo,
          registers[REG_RIP], info.si_addr);
  std::array<void*, 24> frames;
  backtrace_symbols_fd(frames.data(), backtrace(frames.data(), frames.size()), STDERR_FILENO);
  _exit(kInternalErrorStatus);
}

void on_fault(int /*signal*/, siginfo_t* raw_info, void* raw_context) {
  const siginfo_t& info = *raw_info;
  ucontext_t& context = *static_cast<ucontext_t*>(raw_context);
  using Verdict = FaultResolver::Verdict;
  const HeapScope scope(Heap::kCache);
  greg_t* registers = context.uc_mcontext.gregs;
  if (resolver == nullptr || info.si_code <= 0) report_own_fault(info, registers);

  const bool copying = pointer_to<char>(registers[REG_RIP]) == norn_copy_access;
  const u64 address = address_of(info.si_addr);
  const Verdict verdict = info.si_signo == SIGSEGV && registers[REG_TRAPNO] == kPageFault
                              ? resolver->resolve(address, (registers[REG_ERR] & kWriteAccess) != 0)
                              : Verdict::kDenied;
  if (verdict == Verdict::kMapped) return;
  if (verdict == Verdict::kCodeWrite) {
    if (copying) return resolver->forget_code(page_down(address));
    if (resolver->retry_code_write(page_down(address), context)) return;
  } else if (copying) {
    registers[REG_RIP] = reinterpret_cast<greg_t>(norn_copy_done);
    return;
  } else if (resolver->raise_fault(info, context)) {
    return;
  }
  report_own_fault(info, registers);
}

}  // namespace

void install_fault_handler() {
  const stack_t stack{.ss_sp = handler_stack.data(), .ss_size = handler_stack.size()};
  NORN_CHECK(sigaltstack(&stack, nullptr) == 0);
  struct sigaction action {};
  action.sa_sigaction = on_fault;
  // With no mask to change, the host delivers the signal sooner.
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP}) {
    NORN_CHECK(sigaction(signal, &action, nullptr) == 0);
  }
}

void set_fault_resolver_of_this_process(FaultResolver& new_resolver) { resolver = &new_resolver; }

size_t copy_guest_bytes(void* to, const void* from, size_t size, u64 guest_address) {
  if (kWindow.contains(guest_address) || !kUserAddresses.contains(guest_address)) return 0;
  const u64 limit = guest_address < kWindow.start ? kWindow.start : kUserAddresses.end;
  size = std::min(size, limit - guest_address);
  if (norn_copy(to, from, size) == 0) return size;
  // How far a faulting `rep movsb` got depends on the processor, so go again by the page.
  size_t done = 0;
  while (done < size) {
    const size_t piece = std::min(size - done, kPageSize - (guest_address + done) % kPageSize);
    if (norn_copy(static_cast<u8*>(to) + done, static_cast<const u8*>(from) + done, piece) != 0) {
      break;
    }
    done += piece;
  }
  return done;
}

}  // namespace norn::machine
