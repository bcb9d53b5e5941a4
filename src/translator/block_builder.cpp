// Chooses a block's instructions and plans what goes between them. block_emission.cpp writes it.

#include "translator/block_builder.h"

#include <algorithm>

namespace norn::translator {
namespace {

using Kind = Instruction::Kind;

bool writes_memory(const Instruction& instruction) {
  return instruction.may_fault &&
         std::ranges::any_of(memory_operands(instruction), &MemoryOperand::writes);
}

// A charge destroys the flags, so it goes just before an instruction that replaces them. A fault in
// between would show the damage; a comparison with memory can be run once more to rule one out.
bool can_follow_charge(const Instruction& instruction) {
  return instruction.replaces_flags && (!instruction.may_fault || instruction.only_sets_flags);
}

}  // namespace

BlockBuilder::BlockBuilder(Arena& arena, Emitter& emitter, Stops& stops, const Coverage& coverage)
    : arena_(arena),
      context_(arena.context()),
      code_(arena.hot()),
      emitter_(emitter),
      stops_(stops),
      coverage_(coverage) {}

Entry* BlockBuilder::build(const Request& request, const Source& source) {
  block_ = arena_.make(Block{.guest = {request.pc, request.pc},
                             .location = source.location,
                             .unit = source.unit,
                             .flavour = request.flavour,
                             .self_checking = source.self_checking,
                             .code = code_.here()});
  const bool inherits = is_fast() && request.bias >= kBiasMin && request.bias <= kBiasMax;
  bias_ = pending_ = inherits ? request.bias : 0;
  x87_present_ = false;
  flag_setter_ = {};
  fault_sites_.clear();
  edges_.clear();

  decode_steps(source);
  if (source.is_private)
    block_->source = arena_.keep(source.bytes.first(block_->guest.size())).data();
  plan_stops();
  if (source.self_checking) plan_checks();
  if (is_fast()) {
    plan_charges();
    if (request.indirect) block_->header = emitter_.header(request.pc);
    source.unit->add(Flavour::kFast, request.pc,
                     arena_.make(Entry{.block = block_,
                                       .code = code_.here(),
                                       .header = block_->header,
                                       .bias = static_cast<i16>(bias_),
                                       .flags_dead = flags_dead_on_entry()}));
  }

  for (size_t i = 0; i < steps_.size(); ++i) {
    if (!is_fast()) emit_stepped_entry(i);
    emit_preamble(steps_[i]);
    emit_step(steps_[i]);
  }
  if (!steps_.back().ends_block()) emit_jump(block_->guest.end);
  block_->code_end = code_.here();
  block_->fault_sites = arena_.keep<FaultSite>(fault_sites_);
  return source.unit->find(request.flavour, request.pc);
}

void BlockBuilder::decode_steps(const Source& source) {
  steps_.clear();
  Range& guest = block_->guest;
  Step step;
  while (steps_.size() < kBlockInstructionsMax &&
         decode(guest.end, source.bytes.subspan(guest.size()), step)) {
    steps_.push_back(step);
    guest.end = step.next_pc();
    if (step.ends_block()) break;
    // A `rep` runs to its end even if it overwrites this block.
    if (step.kind == Kind::kRep && source.is_private) break;
    // Stepped code is large, so no instruction is translated to it twice.
    if (!is_fast() && source.unit->find_live(block_->flavour, guest.end) != nullptr) break;
  }
}

void BlockBuilder::plan_stops() {
  if (!stops_.knows_any(block_->location, block_->guest.size())) return;
  for (Step& step : steps_) step.has_stop = stops_.knows(block_->location_of(step.pc));
}

// A check holds until the next store, which may change the very next instruction.
void BlockBuilder::plan_checks() {
  Step* first = nullptr;
  for (Step& step : steps_) {
    if (first == nullptr) first = &step;
    first->bytes_to_check += step.length;
    if (!is_fast() || writes_memory(step)) first = nullptr;
  }
}

// Pays in advance for the branches that are likely to be taken, so that they need no bridge.
void BlockBuilder::plan_charges() {
  i32 pending = bias_;
  Step* place = nullptr;
  for (Step& step : steps_) {
    if (can_follow_charge(step) && (place == nullptr || !step.may_fault || place->may_fault)) {
      place = &step;
    }
    ++pending;
    const std::optional<i32> wanted = wanted_pending(step, &step == &steps_.back(), pending);
    if (!wanted) continue;
    if (place != nullptr) {
      place->charge = pending - *wanted;
      pending = *wanted;
    }
    place = nullptr;
  }
}

std::optional<i32> BlockBuilder::wanted_pending(const Step& step, bool is_last, i32 pending) const {
  u64 target = step.target;
  switch (step.kind) {
    case Kind::kIndirectJump:
    case Kind::kIndirectCall:
    case Kind::kReturn:
      return 0;
    case Kind::kJump:
    case Kind::kCall:
      break;
    default:
      if (step.is_conditional() && step.target <= step.pc) break;
      if (!is_last || step.ends_block()) return std::nullopt;
      target = step.next_pc();
  }
  if (target == block_->guest.start) return bias_;
  if (const Entry* entry = block_->unit->find_live(Flavour::kFast, target)) return entry->bias;
  if (is_last && pending > kBiasMax) return 0;
  return std::nullopt;
}

bool BlockBuilder::flags_dead_on_entry() const {
  if (block_->self_checking) return false;
  for (const Step& step : std::span(steps_).first(std::min(steps_.size(), kFlagLookahead))) {
    if (step.has_stop || step.may_fault || step.reads_flags) return false;
    if (step.replaces_flags) return true;
  }
  return false;
}

u8 BlockBuilder::steps_to_branch(size_t index) const {
  if (index == 0 || steps_[index - 1].is_conditional()) return 0;
  size_t last = index;
  while (last + 1 < steps_.size() && !steps_[last].is_conditional()) ++last;
  return last - index + 1;
}

}  // namespace norn::translator
