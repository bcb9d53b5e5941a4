#pragma once

#include <csignal>

#include "base/types.h"

namespace norn::machine {

// Decides about the host's faults in one process.
class FaultResolver {
 public:
  enum class Verdict : u8 {
    kDenied,     // The guest may not make this access.
    kMapped,     // Try again.
    kCodeWrite,  // Try again, but translations of the page are stale.
  };

  virtual ~FaultResolver() = default;
  virtual Verdict resolve(u64 address, bool writing) = 0;
  virtual void forget_code(u64 page) = 0;
  // As the Translator's calls of these names.
  virtual bool raise_fault(const siginfo_t& info, ucontext_t& context) = 0;
  virtual bool retry_code_write(u64 page, ucontext_t& context) = 0;
};

// Call once in the home process; spawned processes inherit it.
void install_fault_handler();
void set_fault_resolver_of_this_process(FaultResolver& resolver);

// Copies in the calling process, where one side is at `guest_address`. Returns how many bytes it
// copied before a page that the guest could not access.
size_t copy_guest_bytes(void* to, const void* from, size_t size, u64 guest_address);

}  // namespace norn::machine
