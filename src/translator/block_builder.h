#pragma once

#include <vector>

#include "translator/coverage.h"
#include "translator/emitter.h"
#include "translator/instruction.h"
#include "translator/stops.h"

namespace norn::translator {

// What a translation is wanted for.
struct Request {
  u64 pc = 0;
  Flavour flavour = Flavour::kFast;
  i32 bias = 0;           // The best one, should it have to be made.
  bool indirect = false;  // It needs a header.
};

// The guest code to translate. It holds at least one whole instruction.
struct Source {
  std::span<const u8> bytes;
  Location location;
  Unit* unit = nullptr;
  bool is_private = false;
  bool self_checking = false;
};

// Translates one block at a time.
class BlockBuilder {
 public:
  BlockBuilder(Arena& arena, Emitter& emitter, Stops& stops, const Coverage& coverage);

  // Adds the block's entries to its unit, and returns the first.
  Entry* build(const Request& request, const Source& source);
  // Those of the last block, all unlinked.
  std::span<Edge* const> edges() const { return edges_; }

 private:
  // An instruction, and what goes before it.
  struct Step : Instruction {
    bool has_stop = false;
    i32 charge = 0;
    u16 bytes_to_check = 0;
  };

  void decode_steps(const Source& source);
  void plan_stops();
  void plan_checks();
  void plan_charges();
  std::optional<i32> wanted_pending(const Step& step, bool is_last, i32 pending) const;
  bool flags_dead_on_entry() const;
  u8 steps_to_branch(size_t index) const;

  void emit_stepped_entry(size_t index);
  void emit_preamble(const Step& step);
  void emit_byte_check(const Step& step);
  void emit_access_log(const Step& step);
  void emit_step(const Step& step);
  void emit_plain(const Instruction& instruction);
  void emit_rip_relative(const Instruction& instruction);
  void emit_rebased(const Instruction& instruction, Register base);
  void emit_rep(const Step& step);
  void emit_conditional(const Step& step);
  void emit_push(u64 value);
  void emit_indirect(const Step& step);
  void emit_target_load(const Instruction& instruction);
  void emit_gs_switch(const u64* base, Register borrowed);
  void emit_jump(u64 target);

  Edge* add_edge(u64 target);
  FaultSite& add_fault_site(const Instruction& instruction, Register borrowed = kNoRegister);
  ExitPoint point(ExitPoint::Kind kind, u64 pc, i32 detail = 0) const;
  bool is_fast() const { return block_->flavour == Flavour::kFast; }

  Arena& arena_;
  Context& context_;
  Assembler& code_;
  Emitter& emitter_;
  Stops& stops_;
  const Coverage& coverage_;

  Block* block_ = nullptr;
  i32 bias_ = 0;
  i32 pending_ = 0;
  bool x87_present_ = false;
  u8 accesses_logged_ = 0;
  std::span<const u8> flag_setter_;
  std::vector<Step> steps_;
  std::vector<FaultSite> fault_sites_;
  std::vector<Edge*> edges_;
};

}  // namespace norn::translator
