#include "translator/emitter.h"

namespace norn::translator {
namespace {

FlagKeeping flags_at(const Edge& edge, bool needed) {
  return {.needed = needed,
          .setter = {edge.code - edge.flag_setter_distance, edge.flag_setter_length}};
}

// Sampling sees a basic block at its own charge, but may see a trace only as it is left.
Block* sampled_as(const Edge& edge) { return edge.block->is_trace() ? edge.block : nullptr; }

}  // namespace

Emitter::Emitter(Arena& arena)
    : arena_(arena),
      context_(arena.context()),
      code_(arena.code()),
      cold_(arena.cold()),
      loop_is_fast_(__builtin_cpu_is("amd")) {}

u64* Emitter::slot_of(Register borrowed) const {
  if (borrowed == kRcx) return &context_.saved_rcx;
  return borrowed == kRdx ? &context_.saved_rdx : &context_.saved_other;
}

void Emitter::leave(Assembler& code, const ExitPoint* point) {
  code.store32(&context_.exit, arena_.offset_of(point));
  code.jump(arena_.runtime().leave);
}

u8* Emitter::exit_stub(const ExitPoint& point, Register borrowed) {
  u8* stub = cold_.here();
  if (borrowed != kNoRegister) cold_.load(borrowed, slot_of(borrowed));
  leave(cold_, arena_.make(point));
  return stub;
}

void Emitter::save_flags(Assembler& code) {
  code.store(slot_of(kRax), kRax);
  code.bytes({0x9f, 0x0f, 0x90, 0xc0});  // lahf; seto al
}

void Emitter::restore_flags(Assembler& code) {
  code.bytes({0x04, 0x7f, 0x9e});  // add al, 0x7f; sahf
  code.load(kRax, slot_of(kRax));
}

void Emitter::recover_flags(Assembler& code, const FlagKeeping& flags) {
  if (!flags.needed) return;
  if (flags.setter.empty()) {
    restore_flags(code);
  } else {
    code.copy(flags.setter);
  }
}

i64* Emitter::next_counter(ExitPoint& after) {
  after.kind = ExitPoint::Kind::kCharge;
  after.detail = static_cast<i32>(charges_++ % kCounters);
  return &context_.counters[after.detail];
}

void Emitter::charge(i32 amount, const FlagKeeping& flags, ExitPoint after) {
  if (flags.needed && flags.setter.empty()) save_flags(code_);
  code_.subtract(next_counter(after), amount);
  if (amount > 0) {
    finish_charge(flags, after);
  } else {
    recover_flags(code_, flags);
  }
}

void Emitter::charge_iterations(ExitPoint after) {
  after.block = nullptr;  // Its block has been sampled already.
  save_flags(code_);
  code_.store(slot_of(kRcx), kRcx);
  code_.bytes({0x48, 0xf7, 0xd9});  // neg rcx
  code_.add(kRcx, &context_.rep_count);
  code_.bytes({0x48, 0xc1, 0xe9, kRepCostShift});  // shr rcx
  code_.subtract(next_counter(after), kRcx);
  code_.load(kRcx, slot_of(kRcx));
  finish_charge({}, after);
}

void Emitter::finish_charge(const FlagKeeping& flags, ExitPoint after) {
  code_.jump_if(Condition::kSign, cold_.here());
  recover_flags(code_, flags);
  after.code = code_.here();
  recover_flags(cold_, flags);
  exit_stub(after);
}

void Emitter::begin_indirect() {
  code_.store(slot_of(kRcx), kRcx);
  code_.store(slot_of(kRdx), kRdx);
}

void Emitter::jump_through_table(Flavour flavour) {
  if (target_tag(flavour) != 0) {
    code_.move(kRcx, target_tag(flavour));
    code_.lea(kRdx, {.base = kRdx, .index = kRcx});
  }
  code_.load(kRcx, &context_.target_slots);
  code_.bytes({0x66, 0x89, 0xd1});              // mov cx, dx
  code_.bytes({0xff, 0x24, 0xcd, 0, 0, 0, 0});  // jmp [rcx * 8]
}

// The comparison must leave the flags alone. `loop` does it without a taken branch, but only AMD's
// cores run that quickly.
u8* Emitter::header(u64 key) {
  const u8* mismatch = code_.here();
  if (loop_is_fast_) code_.jump(arena_.runtime().miss);
  u8* start = code_.here();
  const auto addend = static_cast<i64>((loop_is_fast_ ? 1 : 0) - key);
  if (fits_i32(addend)) {
    code_.lea(kRcx, {.base = kRdx, .displacement = addend});
  } else {
    code_.move(kRcx, addend);
    code_.bytes({0x48, 0x8d, 0x0c, 0x11});  // lea rcx, [rcx + rdx]
  }
  if (loop_is_fast_) {
    code_.bytes({0xe2, static_cast<int>(mismatch - (code_.here() + 2))});
  } else {
    code_.jump_unless_rcx_zero(arena_.runtime().miss);
  }
  code_.load(kRcx, slot_of(kRcx));
  code_.load(kRdx, slot_of(kRdx));
  return start;
}

u8* Emitter::detached_header(const Entry& entry) {
  Block& block = *entry.block;
  arena_.write_to(arena_.zone_of(block.code));
  u8* start = header(block.target_key());
  if (entry.bias != 0) {
    charge(-entry.bias, {.needed = !entry.flags_dead}, {.pending = entry.bias, .pc = block.start});
  }
  code_.jump(entry.code);
  return start;
}

u8* Emitter::bridge(const Edge& edge, const Entry& target) {
  arena_.write_to(arena_.zone_of(edge.code));
  u8* start = code_.here();
  charge(edge.pending - target.bias, flags_at(edge, !target.flags_dead),
         {.pending = target.bias, .pc = edge.pc, .block = sampled_as(edge)});
  code_.jump(target.code);
  return start;
}

u8* Emitter::far_bridge(const Edge& edge) {
  arena_.write_to(arena_.zone_of(edge.code));
  u8* start = code_.here();
  if (edge.pending != 0)
    charge(edge.pending, flags_at(edge, true), {.pc = edge.pc, .block = sampled_as(edge)});
  begin_indirect();
  code_.move(kRdx, edge.pc);
  code_.store32(&context_.exit, arena_.offset_of(arena_.make(ExitPoint{
                                    .kind = ExitPoint::Kind::kIndirect, .block = edge.block})));
  jump_through_table(edge.block->flavour);
  return start;
}

}  // namespace norn::translator
