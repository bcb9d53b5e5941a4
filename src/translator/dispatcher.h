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
  // These enter translated code once, and return how it left, or null if there is no code.
  ExitPoint* run_next();
  ExitPoint* run_from_pc(ExitPoint* last);
  ExitPoint* run_fast(const u8* code, i32 pending, size_t favoured_counter);
  ExitPoint* run_stepped(const Entry& entry, u64 steps, bool past_stop);
  ExitPoint& enter(const u8* code);
  Entry* obtain(Request request, ExitPoint* last);
  bool can_run_fast(i32 pending) const;
  u64 grant() const;
  void count(i64 instructions);

  // These return whether the run has ended, as `exit_` then tells.
  bool handle(ExitPoint& point);
  bool finish_indirect(ExitPoint& point);
  bool finish_emulated(const ExitPoint& point);
  bool end(Exit::Reason reason);
  bool end(const std::optional<Exit>& exit);

  void report_edge(Edge& edge);
  void sample(Block& block);
  void finish_rep(const ExitPoint& point);
  Exit fetch_fault();
  void load_segments();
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
  Exit* exit_ = nullptr;
  u64 executed_ = 0;
  ExitPoint* last_ = nullptr;  // The exit that led to `cpu_->rip`, if it matters.
  bool last_was_fast_ = false;
  std::optional<Exit> fault_;  // From the signal handler.
};

}  // namespace norn::translator
