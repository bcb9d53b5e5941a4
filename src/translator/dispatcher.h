#pragma once

#include <vector>

#include "translator/emulator.h"
#include "translator/space.h"

namespace norn::translator {

// Runs one thread at a time: chooses the code to enter, grants it a budget, and deals with each
// exit from it.
class Dispatcher final : GuestMemory, Pinned {
 public:
  Dispatcher(CodeCache& cache, Observer& observer);

  Exit run(Space& space, Cpu& cpu, const RunOptions& options);

  // As in Translator.
  bool raise_fault(const siginfo_t& info, ucontext_t& host);
  bool retry_code_write(u64 page, ucontext_t& host);

 private:
  // Enters translated code once. Returns the exit that ends the run, if that came of it.
  std::optional<Exit> advance();
  ExitPoint* run_fast(const u8* code, i32 pending, size_t favoured_counter);
  ExitPoint* run_stepped(const Entry& entry, u64 steps, bool past_stop);
  ExitPoint* run_from_pc(ExitPoint* last);
  ExitPoint& enter(const u8* code);
  Entry* obtain(Request request, ExitPoint* last);
  bool can_run_fast(i32 pending) const;
  void count(i64 instructions);

  std::optional<Exit> handle(ExitPoint& point);
  std::optional<Exit> finish_indirect(const ExitPoint& point);
  std::optional<Exit> finish_emulated(const ExitPoint& point);
  void sample(Block& block);
  void finish_rep(const ExitPoint& point);
  Exit fetch_fault();
  void unload_x87();
  void deliver_accesses();

  void interrupt(const Block& block, const FaultSite& site, ucontext_t& host);
  bool is_copying(const ucontext_t& host) const;

  std::optional<Exit> read(u64 address, std::span<u8> out) override;
  std::optional<Exit> write(u64 address, std::span<const u8> data) override;
  std::optional<Exit> copy(u8* to, const u8* from, size_t size, u64 guest_address);

  CodeCache& cache_;
  Arena& arena_;
  Context& context_;
  Observer& observer_;
  std::vector<Access> accesses_;

  // These hold for one run.
  Space* space_ = nullptr;
  Cpu* cpu_ = nullptr;
  RunOptions options_;
  u64 executed_ = 0;
  ExitPoint* last_ = nullptr;  // The exit that led to `cpu_->rip`, if it matters.
  bool last_was_fast_ = false;
  std::optional<Exit> fault_;  // From the signal handler.
};

}  // namespace norn::translator
