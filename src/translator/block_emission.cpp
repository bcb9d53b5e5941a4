// Writes the host code for the steps that block_builder.cpp has planned.

#include <algorithm>

#include "translator/architecture.h"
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
      .guest_offset = static_cast<i32>(instruction.pc - block_->start),
      .host_offset = static_cast<u16>(code_.here() - block_->code),
      .pending = static_cast<i16>(pending_),
      .borrowed = borrowed,
      .accesses_logged = accesses_logged_,
      .is_rep = instruction.kind == Kind::kRep,
  });
}

// Turns the jump just written into an unlinked edge.
Edge* BlockBuilder::add_edge(u64 target, bool is_jcc) {
  Edge* edge = arena_.make(Edge{point(Way::kEdge, target)});
  edge->code = code_.here();
  edge->is_jcc = is_jcc;
  edge->stub_distance = static_cast<i32>(arena_.cold().here() - edge->code);
  if (!flag_setter_.empty() && edge->code - flag_setter_.data() <= UINT8_MAX) {
    edge->flag_setter_length = flag_setter_.size();
    edge->flag_setter_distance = edge->code - flag_setter_.data();
  }
  emitter_.leave(arena_.cold(), edge);
  edge->unlink();
  edges_.push_back(edge);
  return edge;
}

void BlockBuilder::add_direction(Edge* edge, const Step& branch, bool taken) {
  edge->detail = static_cast<i32>(branch.pc - block_->start);
  edge->taken = taken;
  edge->unreported = coverage_.wants(block_->location_of(branch.pc), taken);
}

Edge* BlockBuilder::emit_jump(u64 target) {
  code_.jump(code_.here());
  return add_edge(target, false);
}

Edge* BlockBuilder::emit_jump_if(Condition condition, u64 target) {
  code_.jump_if(condition, code_.here());
  return add_edge(target, true);
}

// Counts `step`, and goes on to `target`, which within a block is simply the next step.
void BlockBuilder::emit_continuation(const Step& step, u64 target) {
  ++pending_;
  if (is_last(step)) emit_jump(target);
}

// Stepped code counts an instruction before it runs.
void BlockBuilder::emit_stepped_entry(size_t index) {
  const Step& step = path_.steps[index];
  u8* start = code_.here();
  code_.store(&context_.saved_rcx, kRcx);
  code_.load(kRcx, &context_.steps_left);
  code_.bytes({0xe2, kJumpBytes});  // loop
  code_.jump(emitter_.exit_stub(point(Way::kSteps, step.pc), kRcx));
  code_.store(&context_.steps_left, kRcx);
  code_.load(kRcx, &context_.saved_rcx);
  --pending_;
  x87_present_ = false;
  const Entry entry{
      .block = block_,
      .code = start,
      .check_bytes = static_cast<u8>(code_.here() - start + (step.has_stop ? kJumpBytes : 0)),
      .steps_to_branch = static_cast<u8>(index == 0 ? 0 : path_.steps.size() - index)};
  block_->unit->add(block_->flavour, step.pc, arena_.make(entry));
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
  if (step.checks_return != nullptr) emit_return_check(step);
  if (step.charge != 0) {
    if (step.may_fault && !step.charge_saves_flags) emit_plain(step);
    pending_ -= step.charge;
    emitter_.charge(step.charge, {.needed = step.charge_saves_flags}, point(Way::kCharge, step.pc));
  }
  if (is_logged(block_->flavour)) emit_access_log(step);
}

void BlockBuilder::emit_byte_check(const Step& step) {
  u8* stale = arena_.cold().here();
  emitter_.restore_flags(arena_.cold());
  emitter_.exit_stub(point(Way::kStale, step.pc), kRcx);

  emitter_.save_flags(code_);
  code_.store(&context_.saved_rcx, kRcx);
  code_.move(kRcx, step.pc);
  const u32 size = step.bytes_to_check;
  const u32 width = size >= 4 ? 4 : 1;
  for (u32 done = 0; done < size; done += width) {
    const u32 offset = std::min(done, size - width);
    FaultSite& site = add_fault_site(step);
    const u8* start = code_.here();
    code_.compare({kRcx, offset}, {step.bytes + offset, width});
    site.jump_distance = code_.here() - start;
    code_.jump_if(Condition::kNotEqual, stale);
  }
  code_.load(kRcx, &context_.saved_rcx);
  emitter_.restore_flags(code_);
}

void BlockBuilder::emit_return_check(const Step& step) {
  flag_setter_ = {};
  const auto* expected = reinterpret_cast<const u8*>(&step.checks_return->expected);
  const size_t width = step.checks_return->expected <= INT32_MAX ? 8 : 4;
  for (size_t done = 0; done < sizeof(u64); done += width) {
    FaultSite& site = add_fault_site(step);
    const u8* start = code_.here();
    code_.compare({kRsp, step.return_offset + static_cast<i64>(done)}, {expected + done, width});
    site.jump_distance = code_.here() - start;
    emit_jump_if(Condition::kNotEqual, step.pc);
  }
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
  if (step.kind != Kind::kBranch && step.kind != Kind::kJump) flag_setter_ = {};

  switch (step.kind) {
    case Kind::kPlain:
      emit_plain(step);
      if (step.only_sets_flags && !step.rip_relative && !step.uses_gs) {
        flag_setter_ = {code_.here() - step.length, step.length};
      }
      [[fallthrough]];
    case Kind::kNop:
      return emit_continuation(step, step.next_pc());
    case Kind::kRep:
      return emit_rep(step);
    case Kind::kBranch:
      return emit_branch(step);
    case Kind::kLoopBranch:
      return emit_loop_branch(step);
    case Kind::kCall:
      add_fault_site(step);
      emit_push(step.next_pc());
      [[fallthrough]];
    case Kind::kJump:
      return emit_continuation(step, step.target);
    case Kind::kIndirectJump:
    case Kind::kIndirectCall:
    case Kind::kReturn:
      return step.expected != 0 ? emit_expected_indirect(step) : emit_indirect(step);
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

// The host's GS is the guest's FS, except around the rare instruction that wants the guest's GS.
void BlockBuilder::emit_gs_switch(const u64* base, Register borrowed) {
  code_.store(emitter_.slot_of(borrowed), borrowed);
  code_.load(borrowed, base);
  code_.write_gs_base(borrowed);
  code_.load(borrowed, emitter_.slot_of(borrowed));
}

void BlockBuilder::emit_copy(const Instruction& instruction, size_t size) {
  u8* start = code_.here();
  code_.copy(instruction.code().first(size));
  if (instruction.uses_fs)
    std::replace(start, start + instruction.prefix_count, kFsPrefix, kGsPrefix);
}

void BlockBuilder::emit_plain(const Instruction& instruction) {
  if (instruction.uses_gs) emit_gs_switch(&context_.gs_base, kRax);
  if (instruction.rip_relative) {
    emit_rip_relative(instruction);
  } else {
    if (instruction.may_fault) add_fault_site(instruction);
    emit_copy(instruction, instruction.length);
  }
  if (instruction.uses_gs) emit_gs_switch(&context_.fs_base, kRax);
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
  emit_copy(instruction, instruction.modrm_offset);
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
  if (block_->flavour == Flavour::kFast && !step.address_32) {
    emitter_.charge_iterations(point(Way::kCharge, step.next_pc()));
    emit_jump(step.next_pc());
    return;
  }
  ExitPoint done = point(Way::kRep, step.next_pc(), accesses_logged_);
  done.narrow_count = step.address_32;
  emitter_.leave(code_, arena_.make(done));
}

// The jcc takes the unlikely way out of the middle of a trace, and the likely way out of its end.
void BlockBuilder::emit_branch(const Step& step) {
  ++pending_;
  const bool expects_taken = step.expected == step.target;
  const bool jcc_takes = step.expected == 0 || expects_taken == is_last(step);
  const auto target = [&](bool taken) { return taken ? step.target : step.next_pc(); };
  const auto condition = static_cast<Condition>((step.opcode & 15) ^ (jcc_takes ? 0 : 1));
  add_direction(emit_jump_if(condition, target(jcc_takes)), step, jcc_takes);
  if (is_last(step)) add_direction(emit_jump(target(!jcc_takes)), step, !jcc_takes);
}

void BlockBuilder::emit_loop_branch(const Step& step) {
  ++pending_;
  if (step.address_32) code_.bytes({0x67});
  code_.bytes({step.opcode, kJumpBytes});  // These reach only 127 bytes.
  add_direction(emit_jump(step.next_pc()), step, false);
  add_direction(emit_jump(step.target), step, true);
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
  emitter_.begin_indirect();
  add_fault_site(step, kRdx);
  i32 pushed = 0;
  if (step.kind == Kind::kReturn) {
    code_.bytes({0x5a});  // pop rdx
    if (step.target != 0) code_.lea(kRsp, {kRsp, static_cast<i64>(step.target)});
    pushed = -static_cast<i32>(sizeof(u64) + step.target);
  } else {
    emit_target_load(step, kRdx);
  }
  if (step.kind == Kind::kIndirectCall) {
    emit_push(step.next_pc());
    pushed = sizeof(u64);
  }
  ++pending_;
  code_.store32(&context_.exit,
                arena_.offset_of(arena_.make(point(Way::kIndirect, step.pc, pushed))));
  emitter_.jump_through_table(block_->flavour);
}

void BlockBuilder::emit_expected_indirect(const Step& step) {
  if (!step.checked_earlier) emit_target_check(step);
  if (step.kind == Kind::kReturn)
    code_.lea(kRsp, {kRsp, static_cast<i64>(sizeof(u64) + step.target)});
  if (step.kind == Kind::kIndirectCall) {
    add_fault_site(step);
    emit_push(step.next_pc());
  }
  emit_continuation(step, step.expected);
}

// Leaves for a block that starts at the branch, unless it is about to go where it is expected to.
void BlockBuilder::emit_target_check(const Step& step) {
  const auto addend = static_cast<i64>(-step.expected);
  const bool needs_rdx = !fits_i32(addend);
  const Register target = needs_rdx ? kRdx : kRcx;
  const auto give_back = [&] {
    code_.load(kRcx, &context_.saved_rcx);
    if (needs_rdx) code_.load(kRdx, &context_.saved_rdx);
  };
  code_.store(&context_.saved_rcx, kRcx);
  if (needs_rdx) code_.store(&context_.saved_rdx, kRdx);
  add_fault_site(step, target);
  emit_target_load(step, target);
  if (needs_rdx) code_.move(kRcx, addend);
  code_.lea(kRcx, needs_rdx ? Address{.base = kRcx, .index = kRdx} : Address{kRcx, addend});
  code_.bytes({0xe3, 0});  // jrcxz
  u8* mismatch = code_.here();
  give_back();
  emit_jump(step.pc);
  mismatch[-1] = code_.here() - mismatch;
  give_back();
}

// Turns `jmp operand` or `call operand` into `mov to, operand`.
void BlockBuilder::emit_target_load(const Instruction& instruction, Register to) {
  if (instruction.kind == Kind::kReturn) return code_.load(to, Address{kRsp});
  if (instruction.uses_gs) emit_gs_switch(&context_.gs_base, kRax);
  if (instruction.rip_relative) code_.move(to, instruction.target);
  if (instruction.uses_fs || instruction.uses_gs) code_.bytes({kGsPrefix});
  if (instruction.rip_relative) {
    code_.load(to, Address{to});
  } else {
    if (instruction.address_32) code_.bytes({0x67});
    code_.bytes(
        {0x48 | (instruction.rex & 3), 0x8b, (instruction.modrm() & ~kModrmRegMask) | to << 3});
    code_.copy(instruction.code().subspan(instruction.modrm_offset + 1));
  }
  if (instruction.uses_gs) emit_gs_switch(&context_.fs_base, kRax);
}

}  // namespace norn::translator
