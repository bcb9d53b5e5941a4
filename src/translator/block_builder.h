#pragma once

#include <vector>

#include "translator/coverage.h"
#include "translator/emitter.h"
#include "translator/path.h"
#include "translator/stops.h"

namespace norn::translator {

// What a translation is wanted for.
struct Request {
  u64 pc = 0;
  Flavour flavour = Flavour::kFast;
  bool indirect = false;  // It needs a header.
};

// The guest code to translate. It holds at least one whole instruction.
struct Source {
  std::span<const u8> bytes;
  Location location;
  Unit* unit = nullptr;
  bool self_checking = false;
};

// Translates one block at a time.
class BlockBuilder {
 public:
  BlockBuilder(Arena& arena, Emitter& emitter, Stops& stops, const Coverage& coverage);

  // These add the block's entries to its unit, and return the first.
  Entry* build_basic(const Request& request, const Source& source);
  Entry* build_trace(Block& head, i32 bias);
  // Those of the last block, all unlinked.
  std::span<Edge* const> edges() const { return edges_; }

 private:
  Entry* build(const Block& block, i32 bias, bool with_header);
  void plan_stops();
  void plan_checks();
  void plan_charge();
  std::optional<i32> pending_wanted_at_end() const;
  void plan_return_checks();
  bool flags_dead_on_entry() const;

  void emit_stepped_entry(size_t index);
  void emit_preamble(const Step& step);
  void emit_byte_check(const Step& step);
  void emit_return_check(const Step& step);
  void emit_access_log(const Step& step);
  void emit_step(const Step& step);
  void emit_copy(const Instruction& instruction, size_t size);
  void emit_plain(const Instruction& instruction);
  void emit_rip_relative(const Instruction& instruction);
  void emit_rebased(const Instruction& instruction, Register base);
  void emit_rep(const Step& step);
  void emit_branch(const Step& step);
  void emit_loop_branch(const Step& step);
  void emit_push(u64 value);
  void emit_indirect(const Step& step);
  void emit_expected_indirect(const Step& step);
  void emit_target_check(const Step& step);
  void emit_target_load(const Instruction& instruction, Register to);
  void emit_gs_switch(const u64* base, Register borrowed);
  void emit_continuation(const Step& step, u64 target);
  Edge* emit_jump(u64 target);
  Edge* emit_jump_if(Condition condition, u64 target);

  Edge* add_edge(u64 target, bool is_jcc);
  void add_direction(Edge* edge, const Step& branch, bool taken);
  FaultSite& add_fault_site(const Instruction& instruction, Register borrowed = kNoRegister);
  ExitPoint point(ExitPoint::Kind kind, u64 pc, i32 detail = 0) const;
  bool is_fast() const { return !is_stepped(block_->flavour); }
  bool is_last(const Step& step) const { return &step == &path_.steps.back(); }

  Arena& arena_;
  Context& context_;
  Assembler& code_;
  Emitter& emitter_;
  Stops& stops_;
  const Coverage& coverage_;

  Path path_;
  Block* block_ = nullptr;
  i32 bias_ = 0;
  i32 pending_ = 0;
  bool x87_present_ = false;
  u8 accesses_logged_ = 0;
  std::span<const u8> flag_setter_;
  std::vector<FaultSite> fault_sites_;
  std::vector<Edge*> edges_;
};

}  // namespace norn::translator
