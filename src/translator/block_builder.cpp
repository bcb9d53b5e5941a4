// Plans what goes between a block's instructions. block_emission.cpp writes it.

#include "translator/block_builder.h"

#include <algorithm>

namespace norn::translator {
namespace {

using Kind = Instruction::Kind;

constexpr u64 kTraceAlignment = 16;

bool writes_memory(const Instruction& instruction) {
  return instruction.may_fault &&
         std::ranges::any_of(memory_operands(instruction), &MemoryOperand::writes);
}

// Code that destroys the flags can go just before an instruction that replaces them, unless a fault
// there would show the damage.
bool hides_flags(const Instruction& instruction) {
  return instruction.replaces_flags && !instruction.may_fault;
}

// A comparison with memory can be run once more, first, to rule a fault out.
bool hides_flags_if_repeated(const Instruction& instruction) { return instruction.only_sets_flags; }

}  // namespace

BlockBuilder::BlockBuilder(Arena& arena, Emitter& emitter, Stops& stops, const Coverage& coverage)
    : arena_(arena),
      context_(arena.context()),
      code_(arena.code()),
      emitter_(emitter),
      stops_(stops),
      coverage_(coverage) {}

Entry* BlockBuilder::build_basic(const Request& request, const Source& source) {
  path_.clear();
  path_.add_basic_block(request.pc, source.bytes);
  path_.segments[0].bytes = arena_.keep(path_.segments[0].bytes);
  arena_.write_to(Arena::Zone::kBasic);
  return build({.start = request.pc,
                .location = source.location,
                .unit = source.unit,
                .flavour = request.flavour,
                .self_checking = source.self_checking},
               0, request.indirect);
}

Entry* BlockBuilder::build_trace(Block& head, i32 bias) {
  path_.clear();
  path_.choose_trace(head, coverage_);
  arena_.write_to(Arena::Zone::kTraces);
  const bool loops = path_.steps.back().expected == head.start;
  if (head.header == nullptr) code_.skip_to_multiple_of(kTraceAlignment);
  // Indirect branches arrive with nothing pending.
  const bool takes_bias = head.header == nullptr && bias >= kBiasMin && bias <= kBiasMax;
  return build({.start = head.start,
                .location = head.location,
                .unit = head.unit,
                .loops = loops,
                .head = &head},
               takes_bias ? bias : 0, head.header != nullptr);
}

Entry* BlockBuilder::build(const Block& block, i32 bias, bool with_header) {
  block_ = arena_.make(block);
  block_->code = code_.here();
  block_->ending = path_.steps.back().kind;
  block_->branch_target = path_.steps.back().target;
  block_->segments = arena_.keep<Segment>(path_.segments);
  bias_ = pending_ = bias;
  x87_present_ = false;
  flag_setter_ = {};
  fault_sites_.clear();
  edges_.clear();

  plan_stops();
  if (block.self_checking) plan_checks();
  if (with_header) block_->header = emitter_.header(block.target_key());
  Entry* first = nullptr;
  if (is_fast()) {
    plan_charge();
    if (block.is_trace()) plan_return_checks();
    first = arena_.make(Entry{.block = block_,
                              .code = code_.here(),
                              .bias = static_cast<i16>(bias),
                              .flags_dead = flags_dead_on_entry()});
    block.unit->add(block.flavour, block.start, first);
  }
  for (size_t i = 0; i < path_.steps.size(); ++i) {
    if (!is_fast()) emit_stepped_entry(i);
    emit_preamble(path_.steps[i]);
    emit_step(path_.steps[i]);
  }
  block_->code_size = code_.here() - block_->code;
  block_->fault_sites = arena_.keep<FaultSite>(fault_sites_);
  return first != nullptr ? first : block.unit->find(block.flavour, block.start);
}

void BlockBuilder::plan_stops() {
  const auto has_stops = [&](const Segment& segment) {
    return stops_.knows_any(block_->location_of(segment.pc), segment.bytes.size());
  };
  if (std::ranges::none_of(path_.segments, has_stops)) return;
  for (Step& step : path_.steps) step.has_stop = stops_.knows(block_->location_of(step.pc));
}

// A check holds until the next store, which may change the very next instruction.
void BlockBuilder::plan_checks() {
  Step* first = nullptr;
  for (Step& step : path_.steps) {
    if (first == nullptr) first = &step;
    first->bytes_to_check += step.length;
    if (!is_fast() || writes_memory(step)) first = nullptr;
  }
}

// One charge pays for the whole block, so that its likely way out needs no bridge.
void BlockBuilder::plan_charge() {
  const std::optional<i32> wanted = pending_wanted_at_end();
  if (!wanted) return;
  const auto first = path_.steps.rbegin();
  const auto last = path_.steps.rend();
  auto place = std::find_if(first, last, hides_flags);
  if (place == last) place = std::find_if(first, last, hides_flags_if_repeated);
  if (place == last) {
    place = first;
    place->charge_saves_flags = true;
  }
  place->charge = bias_ + static_cast<i32>(path_.steps.size()) - *wanted;
}

std::optional<i32> BlockBuilder::pending_wanted_at_end() const {
  // Sampling relies on the charge of each basic block.
  if (!block_->is_trace()) return 0;
  const Step& last = path_.steps.back();
  if (last.kind > Kind::kReturn) return std::nullopt;
  if (last.expected == block_->start) return bias_;
  const Entry* next = block_->unit->find_live(Flavour::kFast, last.expected);
  return next != nullptr ? next->bias : 0;
}

// Checking a return address is much cheaper where the flags do not matter. An epilogue has such a
// place, followed by nothing but pops and moves.
void BlockBuilder::plan_return_checks() {
  for (auto ret = path_.steps.rbegin(); ret != path_.steps.rend(); ++ret) {
    if (ret->kind != Kind::kReturn || ret->expected == 0) continue;
    i32 offset = 0;
    // A failed check leaves for a block that starts at its step, which must not be this one.
    for (auto step = ret + 1; step != path_.steps.rend() && step->pc != block_->start; ++step) {
      const std::optional<i32> popped = bytes_popped(*step);
      if (!popped) break;
      offset += *popped;
      if (!hides_flags(*step)) continue;
      step->checks_return = &*ret;
      step->return_offset = offset;
      ret->checked_earlier = true;
      break;
    }
  }
}

bool BlockBuilder::flags_dead_on_entry() const {
  if (block_->self_checking) return false;
  for (const Step& step :
       std::span(path_.steps).first(std::min(path_.steps.size(), kFlagLookahead))) {
    if (step.has_stop || step.may_fault || step.reads_flags) return false;
    if (step.replaces_flags) return true;
  }
  return false;
}

}  // namespace norn::translator
