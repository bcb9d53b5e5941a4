// The dispatcher's part in the host's signal handler, and its own accesses to guest memory.

#include <algorithm>

#include "translator/dispatcher.h"

namespace norn::translator {
namespace {

constexpr std::array<int, 16> kHostRegisters{REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                             REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                             REG_R12, REG_R13, REG_R14, REG_R15};

const u8* host_pc(const ucontext_t& host) {
  return reinterpret_cast<const u8*>(host.uc_mcontext.gregs[REG_RIP]);
}

void resume_at(ucontext_t& host, const u8* code) {
  host.uc_mcontext.gregs[REG_RIP] = reinterpret_cast<greg_t>(code);
}

// Leaves out what tells of the host, such as whether the page was present.
Exit describe(const siginfo_t& info, const ucontext_t& host) {
  Exit exit = exception(host.uc_mcontext.gregs[REG_TRAPNO]);
  if (exit.vector == kPageFault) {
    exit.error_code = host.uc_mcontext.gregs[REG_ERR] & kFaultOnWrite;
    exit.address = reinterpret_cast<u64>(info.si_addr);
  }
  if (info.si_signo == SIGFPE) exit.fpe_code = info.si_code;
  return exit;
}

}  // namespace

bool Dispatcher::raise_fault(const siginfo_t& info, ucontext_t& host) {
  if (is_copying(host)) {
    fault_ = describe(info, host);
    resume_at(host, arena_.runtime().copy_failed);
    return true;
  }
  const Block* block = cache_.block_at(host_pc(host));
  const FaultSite* site = block != nullptr ? block->fault_site_at(host_pc(host)) : nullptr;
  if (site == nullptr) return false;
  if (site->jump_distance != 0) {
    host.uc_mcontext.gregs[REG_EFL] &= ~static_cast<greg_t>(kZeroFlag);
    resume_at(host, host_pc(host) + site->jump_distance);
  } else {
    fault_ = describe(info, host);
    interrupt(*block, *site, host);
  }
  return true;
}

bool Dispatcher::retry_code_write(u64 page, ucontext_t& host) {
  const Block* block = cache_.block_at(host_pc(host));
  if (block == nullptr && !is_copying(host)) return false;
  space_->note_write(page);
  // The store can go on in place unless the rest of its own block is now in doubt.
  if (block != nullptr && block->state != Block::State::kLive) {
    const FaultSite& site = *block->fault_site_at(host_pc(host));
    if (!site.is_rep) interrupt(*block, site, host);
  }
  return true;
}

// Makes translated code leave as if it had not begun the instruction that faulted.
void Dispatcher::interrupt(const Block& block, const FaultSite& site, ucontext_t& host) {
  if (site.borrowed != kNoRegister) {
    host.uc_mcontext.gregs[kHostRegisters[site.borrowed]] =
        static_cast<greg_t>(*cache_.emitter().slot_of(site.borrowed));
  }
  context_.next_access -= site.accesses_logged;
  context_.interruption = {.kind = ExitPoint::Kind::kInterrupted,
                           .pending = site.pending,
                           .pc = block.start + site.guest_offset};
  context_.exit = arena_.offset_of(&context_.interruption);
  resume_at(host, arena_.runtime().leave);
}

bool Dispatcher::is_copying(const ucontext_t& host) const {
  const Runtime& runtime = arena_.runtime();
  return host_pc(host) >= reinterpret_cast<const u8*>(runtime.copy) &&
         host_pc(host) < runtime.copy_failed;
}

std::optional<Exit> Dispatcher::read(u64 address, std::span<u8> out) {
  return copy(out.data(), reinterpret_cast<const u8*>(address), out.size(), address);
}

std::optional<Exit> Dispatcher::write(u64 address, std::span<const u8> data) {
  return copy(reinterpret_cast<u8*>(address), data.data(), data.size(), address);
}

// Page by page, so that what a fault leaves done does not depend on the processor.
std::optional<Exit> Dispatcher::copy(u8* to, const u8* from, size_t size, u64 guest_address) {
  for (size_t done = 0; done < size;) {
    const u64 address = guest_address + done;
    const size_t chunk = std::min<u64>(size - done, kPageSize - address % kPageSize);
    if (!arena_.runtime().copy(to + done, from + done, chunk)) {
      if (fault_ && fault_->vector == kPageFault) fault_->address = address;
      return std::exchange(fault_, std::nullopt);
    }
    done += chunk;
  }
  return std::nullopt;
}

}  // namespace norn::translator
