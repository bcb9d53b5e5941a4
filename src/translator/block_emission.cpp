// Writes the host code for the steps that block_builder.cpp has planned.

#include <algorithm>

#include "translator/block_builder.h"

namespace norn::translator {
namespace {

using Kind = Instruction::Kind;
using Way = ExitPoint::Kind;

constexpr u8 kModrmRegMask = 0x38;
constexpr size_t kDisplacementBytes = 4;

Register modrm_register(const Instruction& instruction) {
  return static_cast<Register>((instruction.modrm() >> 3 & 7) | (instruction.rex & 4) << 1);
}

// Whether it is `opcode r32, m` or `opcode r64, m`.
bool is_wide_form_of(const Instruction& instruction, u8 opcode) {
  return instruction.one_byte_opcode && instruction.opcode == opcode && !instruction.operand_16;
}

// No instruction with a ModRM operand in memory uses any of these three implicitly.
Register unused_register(const Instruction& instruction) {
  for (const Register candidate : {kRsi, kRdi}) {
    if ((modrm_register(instruction) & 7) != candidate &&
        (instruction.vex_register & 7) != candidate) {
      return candidate;
    }
  }
  return kRbp;
}

}  // namespace

ExitPoint BlockBuilder::point(Way kind, u64 pc, i32 detail) const {
  return {.kind = kind,
          .pending = static_cast<i16>(pending_),
          .detail = detail,
          .pc = pc,
          .block = block_};
}

FaultSite& BlockBuilder::add_fault_site(const Instruction& instruction, Register borrowed) {
  return fault_sites_.emplace_back(FaultSite{
      .host_offset = static_cast<u16>(code_.here() - block_->code),
      .guest_offset = static_cast<u16>(instruction.pc - block_->guest.start),
      .pending = static_cast<i16>(pending_),
      .borrowed = borrowed,
      .accesses_logged = accesses_logged_,
      .is_rep = instruction.kind == Kind::kRep,
  });
}

// Turns the jump just written into an unlinked edge.
Edge* BlockBuilder::add_edge(u64 target) {
  Edge* edge = arena_.make(Edge{point(Way::kEdge, target)});
  edge->code = code_.here();
  edge->stub = arena_.cold().here();
  edge->flag_setter = flag_setter_.data();
  edge->flag_setter_length = flag_setter_.size();
  emitter_.leave(arena_.cold(), edge);
  edge->redirect(edge->stub);
  edges_.push_back(edge);
  return edge;
}

void BlockBuilder::emit_jump(u64 target) {
  code_.jump(code_.here());
  add_edge(target);
}

// Stepped code counts an instruction before it runs.
void BlockBuilder::emit_stepped_entry(size_t index) {
  const Step& step = steps_[index];
  u8* start = code_.here();
  code_.store(&context_.saved_rcx, kRcx);
  code_.load(kRcx, &context_.steps_left);
  code_.bytes({0xe2, kJumpBytes});  // loop
  code_.jump(emitter_.exit_stub(point(Way::kSteps, step.pc), kRcx));
  code_.store(&context_.steps_left, kRcx);
  code_.load(kRcx, &context_.saved_rcx);
  --pending_;
  x87_present_ = false;
  block_->unit->add(block_->flavour, step.pc,
                    arena_.make(Entry{.block = block_,
                                      .code = start,
                                      .body = code_.here() + (step.has_stop ? kJumpBytes : 0),
                                      .steps_to_branch = steps_to_branch(index)}));
}

void BlockBuilder::emit_preamble(const Step& step) {
  accesses_logged_ = 0;
  if (step.has_stop) {
    stops_.add_site(block_->location_of(step.pc), *block_, code_,
                    emitter_.exit_stub(point(Way::kStop, step.pc)));
  }
  if (step.bytes_to_check != 0) emit_byte_check(step);
  if (step.uses_x87 && !x87_present_) {
    ExitPoint absent = point(Way::kNeedX87, step.pc);
    absent.code = code_.here();
    code_.store(&context_.saved_rcx, kRcx);
    code_.load(kRcx, &context_.x87_absent);
    code_.jump_unless_rcx_zero(emitter_.exit_stub(absent, kRcx));
    code_.load(kRcx, &context_.saved_rcx);
    x87_present_ = true;
  }
  if (step.charge != 0) {
    if (step.may_fault) emit_plain(step);
    pending_ -= step.charge;
    emitter_.charge(step.charge, {.needed = false}, point(Way::kCharge, step.pc));
  }
  if (block_->flavour == Flavour::kTraced) emit_access_log(step);
}

void BlockBuilder::emit_byte_check(const Step& step) {
  u8* stale = arena_.cold().here();
  emitter_.restore_flags(arena_.cold());
  emitter_.exit_stub(point(Way::kStale, step.pc), kRcx);

  emitter_.save_flags(code_);
  code_.store(&context_.saved_rcx, kRcx);
  code_.move(kRcx, step.pc);
  add_fault_site(step).handler = arena_.offset_of(stale);
  const u32 size = step.bytes_to_check;
  const u32 width = size >= 4 ? 4 : 1;
  for (u32 done = 0; done < size; done += width) {
    const u32 offset = std::min(done, size - width);
    code_.bytes({width == 4 ? 0x81 : 0x80, fits_i8(offset) ? 0x79 : 0xb9});  // cmp [rcx + offset]
    if (fits_i8(offset)) {
      code_.immediate<u8>(offset);
    } else {
      code_.immediate(offset);
    }
    code_.copy({step.bytes + offset, width});
    code_.jump_if(Condition::kNotEqual, stale);
  }
  code_.load(kRcx, &context_.saved_rcx);
  emitter_.restore_flags(code_);
}

void BlockBuilder::emit_access_log(const Step& step) {
  if (!step.may_fault) return;
  static_assert(offsetof(Access, size) == 16 && offsetof(Access, atomic) == 20);
  for (const MemoryOperand& operand : memory_operands(step)) {
    if (!operand.exact || operand.address.base == kRsp) continue;
    const u64 description = operand.size | u64{operand.reads} << 16 | u64{operand.writes} << 24 |
                            u64{operand.atomic} << 32;
    code_.store(&context_.saved_rcx, kRcx);
    code_.store(&context_.saved_rdx, kRdx);
    code_.lea(kRdx, operand.address);
    code_.load(kRcx, &context_.next_access);
    code_.store(Address{kRcx, offsetof(Access, address)}, kRdx);
    code_.move(kRdx, step.pc);
    code_.store(Address{kRcx, offsetof(Access, pc)}, kRdx);
    code_.move(kRdx, description);
    code_.store(Address{kRcx, offsetof(Access, size)}, kRdx);
    code_.lea(kRcx, {kRcx, sizeof(Access)});
    code_.store(&context_.next_access, kRcx);
    code_.load(kRcx, &context_.saved_rcx);
    code_.load(kRdx, &context_.saved_rdx);
    ++accesses_logged_;
  }
}

void BlockBuilder::emit_step(const Step& step) {
  const auto leave_after = [&](Way way) {
    ++pending_;
    emitter_.leave(code_, arena_.make(point(way, step.next_pc())));
  };
  if (!step.is_conditional() && step.kind != Kind::kJump) flag_setter_ = {};

  switch (step.kind) {
    case Kind::kPlain:
      emit_plain(step);
      if (step.only_sets_flags && !step.rip_relative && !step.uses_gs) {
        flag_setter_ = {code_.here() - step.length, step.length};
      }
      [[fallthrough]];
    case Kind::kNop:
      ++pending_;
      return;
    case Kind::kRep:
      return emit_rep(step);
    case Kind::kBranch:
    case Kind::kLoopBranch:
      return emit_conditional(step);
    case Kind::kCall:
      add_fault_site(step);
      emit_push(step.next_pc());
      [[fallthrough]];
    case Kind::kJump:
      ++pending_;
      return emit_jump(step.target);
    case Kind::kIndirectJump:
    case Kind::kIndirectCall:
    case Kind::kReturn:
      return emit_indirect(step);
    case Kind::kSyscall:
      return leave_after(Way::kSyscall);
    case Kind::kPause:
      return leave_after(Way::kPause);
    case Kind::kTimestamp:
      return leave_after(Way::kTimestamp);
    case Kind::kEmulated: {
      ExitPoint emulate = point(Way::kEmulate, step.pc, step.length);
      emulate.code = arena_.keep(step.code()).data();
      return emitter_.leave(code_, arena_.make(emulate));
    }
  }
}

// GS serves only indirect branches, so the guest can have it for one instruction.
void BlockBuilder::emit_gs_switch(const u64* base, Register borrowed) {
  code_.store(emitter_.slot_of(borrowed), borrowed);
  code_.load(borrowed, base);
  code_.write_gs_base(borrowed);
  code_.load(borrowed, emitter_.slot_of(borrowed));
}

void BlockBuilder::emit_plain(const Instruction& instruction) {
  if (instruction.uses_gs) emit_gs_switch(&context_.guest_gs, kRax);
  if (instruction.rip_relative) {
    emit_rip_relative(instruction);
  } else {
    if (instruction.may_fault) add_fault_site(instruction);
    code_.copy(instruction.code());
  }
  if (instruction.uses_gs) emit_gs_switch(&context_.host_gs, kRax);
}

// Guest addresses are out of the arena's reach, so a register has to hold this one.
void BlockBuilder::emit_rip_relative(const Instruction& instruction) {
  const Register destination = modrm_register(instruction);
  if (is_wide_form_of(instruction, 0x8d)) {  // lea
    const bool whole = (instruction.rex & 8) != 0;
    return code_.move(destination,
                      whole ? instruction.target : static_cast<u32>(instruction.target));
  }
  if (instruction.target <= INT32_MAX && (instruction.rex & 2) == 0 && !instruction.is_vex) {
    add_fault_site(instruction);
    return emit_rebased(instruction, kNoRegister);
  }
  const bool overwrites_base =
      is_wide_form_of(instruction, 0x8b) && destination < kR8 && destination != kRsp;
  const Register base = overwrites_base ? destination : unused_register(instruction);
  code_.store(emitter_.slot_of(base), base);
  code_.move(base, instruction.target);
  add_fault_site(instruction, base);
  emit_rebased(instruction, base);
  if (!overwrites_base) code_.load(base, emitter_.slot_of(base));
}

// Copies an instruction with [base], or else an absolute address, in place of [rip + distance].
void BlockBuilder::emit_rebased(const Instruction& instruction, Register base) {
  u8* start = code_.here();
  code_.copy(instruction.code().first(instruction.modrm_offset));
  if ((instruction.rex & 1) != 0) start[instruction.rex_b_offset] ^= instruction.is_vex ? 0x20 : 1;
  const int reg = instruction.modrm() & kModrmRegMask;
  if (base == kNoRegister) {
    code_.bytes({reg | 4, 0x25});
    code_.immediate(static_cast<u32>(instruction.target));
  } else {
    code_.bytes({0x40 | reg | base, 0});
  }
  code_.copy(instruction.code().subspan(instruction.modrm_offset + 1 + kDisplacementBytes));
}

void BlockBuilder::emit_rep(const Step& step) {
  code_.store(&context_.rep_count, kRcx);
  emit_plain(step);
  ++pending_;
  if (is_fast() && !step.address_32)
    return emitter_.charge_iterations(point(Way::kCharge, step.next_pc()));
  ExitPoint done = point(Way::kRep, step.next_pc(), accesses_logged_);
  done.narrow_count = step.address_32;
  emitter_.leave(code_, arena_.make(done));
}

void BlockBuilder::emit_conditional(const Step& step) {
  ++pending_;
  if (step.kind == Kind::kBranch) {
    code_.jump_if(static_cast<Condition>(step.opcode & 15), code_.here());
  } else {
    flag_setter_ = {};
    if (step.address_32) code_.bytes({0x67});
    code_.bytes({step.opcode, 2, 0xeb, kJumpBytes});  // These reach only 127 bytes.
    code_.jump(code_.here());
  }
  const Location location = block_->location_of(step.pc);
  Edge* edge = add_edge(step.target);
  edge->unreported = coverage_.wants(location, true);
  edge->branch_offset = step.pc - block_->guest.start;
  if (coverage_.wants(location, false)) {
    ExitPoint probe = point(Way::kProbe, step.next_pc(), step.length);
    probe.code = code_.here() + kJumpBytes;
    code_.jump(emitter_.exit_stub(probe));
  }
}

// One store of all eight bytes, so that the load in `ret` can be forwarded from it.
void BlockBuilder::emit_push(u64 value) {
  if (value <= INT32_MAX) {
    code_.bytes({0x68});
    code_.immediate(static_cast<u32>(value));
  } else {
    code_.push(arena_.literal(value));
  }
}

void BlockBuilder::emit_indirect(const Step& step) {
  if (is_fast() && pending_ != -1) {
    const i32 amount = pending_ + 1;
    pending_ = -1;
    emitter_.charge(amount, {}, point(Way::kCharge, step.pc));
  }
  emitter_.begin_indirect();
  add_fault_site(step, kRdx);
  i32 pushed = 0;
  if (step.kind == Kind::kReturn) {
    code_.bytes({0x5a});  // pop rdx
    if (step.target != 0) code_.lea(kRsp, {kRsp, static_cast<i64>(step.target)});
    pushed = -static_cast<i32>(sizeof(u64) + step.target);
  } else {
    emit_target_load(step);
  }
  if (step.kind == Kind::kIndirectCall) {
    emit_push(step.next_pc());
    pushed = sizeof(u64);
  }
  ++pending_;
  code_.store32(&context_.exit,
                arena_.offset_of(arena_.make(point(Way::kIndirect, step.pc, pushed))));
  if (is_fast()) {
    emitter_.jump_through_table();
  } else {
    code_.jump(arena_.runtime().leave_indirect);
  }
}

// Turns `jmp operand` or `call operand` into `mov rdx, operand`.
void BlockBuilder::emit_target_load(const Instruction& instruction) {
  if (instruction.uses_gs) emit_gs_switch(&context_.guest_gs, kRax);
  if (instruction.rip_relative) code_.move(kRdx, instruction.target);
  if (instruction.uses_fs) code_.bytes({0x64});
  if (instruction.uses_gs) code_.bytes({0x65});
  if (instruction.rip_relative) {
    code_.load(kRdx, Address{kRdx});
  } else {
    if (instruction.address_32) code_.bytes({0x67});
    code_.bytes(
        {0x48 | (instruction.rex & 3), 0x8b, (instruction.modrm() & ~kModrmRegMask) | kRdx << 3});
    code_.copy(instruction.code().subspan(instruction.modrm_offset + 1));
  }
  if (instruction.uses_gs) emit_gs_switch(&context_.host_gs, kRax);
}

}  // namespace norn::translator
