#include "translator/instruction.h"

#include <algorithm>
#include <bit>
#include <tuple>

#include "translator/architecture.h"
#include "translator/zydis.h"

namespace norn::translator {
namespace {

using Kind = Instruction::Kind;

bool has_rep_prefix(const ZydisDecodedInstruction& info) {
  return std::any_of(info.raw.prefixes, info.raw.prefixes + info.raw.prefix_count,
                     [](const auto& prefix) { return (prefix.value & 0xfe) == 0xf2; });
}

// Those whose result would come from the host, or that need state which only the translator has.
bool needs_emulation(const ZydisDecodedInstruction& info) {
  switch (info.mnemonic) {
    case ZYDIS_MNEMONIC_CPUID:
    case ZYDIS_MNEMONIC_FNSTENV:
    case ZYDIS_MNEMONIC_FNSAVE:
    case ZYDIS_MNEMONIC_FXSAVE:
    case ZYDIS_MNEMONIC_FXSAVE64:
    case ZYDIS_MNEMONIC_FXRSTOR:
    case ZYDIS_MNEMONIC_FXRSTOR64:
    case ZYDIS_MNEMONIC_PUSHF:
    case ZYDIS_MNEMONIC_PUSHFQ:
    case ZYDIS_MNEMONIC_POPF:
    case ZYDIS_MNEMONIC_POPFQ:
    case ZYDIS_MNEMONIC_RDFSBASE:
    case ZYDIS_MNEMONIC_RDGSBASE:
    case ZYDIS_MNEMONIC_WRGSBASE:
    case ZYDIS_MNEMONIC_WRFSBASE:
    case ZYDIS_MNEMONIC_LSL:
    case ZYDIS_MNEMONIC_LFS:
    case ZYDIS_MNEMONIC_LGS:
    case ZYDIS_MNEMONIC_LSS:
    case ZYDIS_MNEMONIC_CLI:
    case ZYDIS_MNEMONIC_STI:
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_RCPPS:
    case ZYDIS_MNEMONIC_RCPSS:
    case ZYDIS_MNEMONIC_RSQRTPS:
    case ZYDIS_MNEMONIC_RSQRTSS:
    case ZYDIS_MNEMONIC_VRCPPS:
    case ZYDIS_MNEMONIC_VRCPSS:
    case ZYDIS_MNEMONIC_VRSQRTPS:
    case ZYDIS_MNEMONIC_VRSQRTSS:
      return true;
    case ZYDIS_MNEMONIC_MOV:  // To a segment register, or to or from a control or debug register.
      return info.opcode == 0x8e || info.opcode_map == ZYDIS_OPCODE_MAP_0F;
    case ZYDIS_MNEMONIC_POP:  // Into FS or GS.
      return info.opcode_map == ZYDIS_OPCODE_MAP_0F;
    default:
      return (info.attributes & ZYDIS_ATTRIB_IS_PRIVILEGED) != 0 ||
             info.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR || !is_implemented(info);
  }
}

Kind kind_of(const ZydisDecodedInstruction& info) {
  if (needs_emulation(info)) return Kind::kEmulated;
  const bool direct = info.raw.imm[0].is_relative != 0;
  switch (info.meta.category) {
    case ZYDIS_CATEGORY_NOP:
    case ZYDIS_CATEGORY_WIDENOP:
      return Kind::kNop;
    case ZYDIS_CATEGORY_COND_BR:
      return (info.opcode & 0xf0) == 0xe0 ? Kind::kLoopBranch : Kind::kBranch;
    case ZYDIS_CATEGORY_UNCOND_BR:
      return direct ? Kind::kJump : Kind::kIndirectJump;
    case ZYDIS_CATEGORY_CALL:
      return direct ? Kind::kCall : Kind::kIndirectCall;
    case ZYDIS_CATEGORY_RET:
      return Kind::kReturn;
    case ZYDIS_CATEGORY_STRINGOP:
      return has_rep_prefix(info) ? Kind::kRep : Kind::kPlain;
    case ZYDIS_CATEGORY_SYSCALL:
      return info.mnemonic == ZYDIS_MNEMONIC_SYSCALL ? Kind::kSyscall : Kind::kEmulated;
    case ZYDIS_CATEGORY_SYSTEM:
      return info.mnemonic == ZYDIS_MNEMONIC_RDTSC ? Kind::kTimestamp : Kind::kEmulated;
    case ZYDIS_CATEGORY_INTERRUPT:
    case ZYDIS_CATEGORY_IO:
    case ZYDIS_CATEGORY_IOSTRINGOP:
    case ZYDIS_CATEGORY_RDPID:
    case ZYDIS_CATEGORY_RDRAND:
    case ZYDIS_CATEGORY_RDSEED:
    case ZYDIS_CATEGORY_SYSRET:
    case ZYDIS_CATEGORY_XSAVE:
    case ZYDIS_CATEGORY_XSAVEOPT:
      return Kind::kEmulated;
    default:
      return info.mnemonic == ZYDIS_MNEMONIC_PAUSE ? Kind::kPause : Kind::kPlain;
  }
}

// MMX registers are x87 registers.
bool uses_x87(const ZydisDecodedInstruction& info) {
  switch (info.meta.isa_set) {
    case ZYDIS_ISA_SET_X87:
    case ZYDIS_ISA_SET_FCMOV:
    case ZYDIS_ISA_SET_SSE3X87:
    case ZYDIS_ISA_SET_PENTIUMMMX:
    case ZYDIS_ISA_SET_SSE2MMX:
    case ZYDIS_ISA_SET_SSSE3MMX:
      return true;
    default:
      break;
  }
  switch (info.mnemonic) {
    case ZYDIS_MNEMONIC_FISTTP:
    case ZYDIS_MNEMONIC_CVTPI2PS:
    case ZYDIS_MNEMONIC_CVTPI2PD:
    case ZYDIS_MNEMONIC_CVTPS2PI:
    case ZYDIS_MNEMONIC_CVTPD2PI:
    case ZYDIS_MNEMONIC_CVTTPS2PI:
    case ZYDIS_MNEMONIC_CVTTPD2PI:
    case ZYDIS_MNEMONIC_MOVQ2DQ:
    case ZYDIS_MNEMONIC_MOVDQ2Q:
      return true;
    default:
      return info.meta.isa_ext == ZYDIS_ISA_EXT_X87 || info.meta.isa_ext == ZYDIS_ISA_EXT_MMX ||
             info.meta.category == ZYDIS_CATEGORY_MMX;
  }
}

// Errs towards yes.
bool may_fault(const ZydisDecodedInstruction& info) {
  if (info.mnemonic == ZYDIS_MNEMONIC_LEA) return false;
  if ((info.attributes & ZYDIS_ATTRIB_HAS_MODRM) != 0 && info.raw.modrm.mod != 3) return true;
  switch (info.meta.category) {
    case ZYDIS_CATEGORY_BINARY:
      return info.mnemonic == ZYDIS_MNEMONIC_DIV || info.mnemonic == ZYDIS_MNEMONIC_IDIV;
    case ZYDIS_CATEGORY_DATAXFER:  // Some hold an absolute address, or take one from rdi.
      return info.raw.disp.size != 0 || info.mnemonic == ZYDIS_MNEMONIC_MASKMOVDQU;
    case ZYDIS_CATEGORY_LOGICAL:
    case ZYDIS_CATEGORY_LOGICAL_FP:
    case ZYDIS_CATEGORY_SHIFT:
      return false;
    default:
      return info.mnemonic != ZYDIS_MNEMONIC_CDQE;
  }
}

void describe_flags(const ZydisDecodedInstruction& info, Instruction& out) {
  out.reads_flags = info.cpu_flags != nullptr && (info.cpu_flags->tested & kStatusFlags) != 0;
  switch (info.mnemonic) {
    // The manuals leave AF undefined after the logical ones, but every processor clears it.
    case ZYDIS_MNEMONIC_CMP:
    case ZYDIS_MNEMONIC_TEST:
      out.only_sets_flags = true;
      [[fallthrough]];
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
    case ZYDIS_MNEMONIC_NEG:
    case ZYDIS_MNEMONIC_AND:
    case ZYDIS_MNEMONIC_OR:
    case ZYDIS_MNEMONIC_XOR:
      out.replaces_flags = true;
      break;
    default:
      break;
  }
}

void describe_encoding(const ZydisDecodedInstruction& info, Instruction& out) {
  const ZydisDecodedInstructionRaw& raw = info.raw;
  out.opcode = info.opcode;
  out.modrm_offset = raw.modrm.offset;
  out.is_vex = info.encoding == ZYDIS_INSTRUCTION_ENCODING_VEX;
  out.one_byte_opcode = info.opcode_map == ZYDIS_OPCODE_MAP_DEFAULT;
  out.address_32 = info.address_width == 32;
  out.operand_16 = info.operand_width == 16;
  for (const auto& prefix : std::span(raw.prefixes, raw.prefix_count)) {
    if (prefix.value != kFsPrefix && prefix.value != kGsPrefix) continue;
    out.uses_fs = prefix.value == kFsPrefix;
    out.uses_gs = !out.uses_fs;
  }
  if (out.uses_fs) out.prefix_count = raw.prefix_count;
  if (out.is_vex) {
    out.vex_register = ~raw.vex.vvvv & 15;
    out.rex = raw.vex.size == 3 && raw.vex.B == 0 ? 1 : 0;
    out.rex_b_offset = raw.vex.offset + 1;
  } else if ((info.attributes & ZYDIS_ATTRIB_HAS_REX) != 0) {
    out.rex = out.bytes[raw.rex.offset] & 15;
    out.rex_b_offset = raw.rex.offset;
  }

  out.rip_relative =
      (info.attributes & ZYDIS_ATTRIB_HAS_MODRM) != 0 && raw.modrm.mod == 0 && raw.modrm.rm == 5;
  if (out.rip_relative) {
    out.target = out.next_pc() + raw.disp.value;
    if (out.address_32) out.target = static_cast<u32>(out.target);
  } else if (raw.imm[0].is_relative != 0) {
    out.target = out.next_pc() + raw.imm[0].value.u;
  } else if (out.kind == Kind::kReturn) {
    out.target = raw.imm[0].value.u;
  }
}

bool has_register_bit_offset(const FullDecoding& full) {
  return full.info.meta.category == ZYDIS_CATEGORY_BITBYTE &&
         full.operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
         full.info.operand_count_visible == 2 && full.operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY;
}

}  // namespace

bool is_implemented(const ZydisDecodedInstruction& info) {
  switch (info.meta.isa_set) {
    case ZYDIS_ISA_SET_AES:
    case ZYDIS_ISA_SET_AVX:
    case ZYDIS_ISA_SET_AVX2:
    case ZYDIS_ISA_SET_AVX2GATHER:
    case ZYDIS_ISA_SET_AVXAES:
    case ZYDIS_ISA_SET_BMI1:
    case ZYDIS_ISA_SET_BMI2:
    case ZYDIS_ISA_SET_CLFSH:
    case ZYDIS_ISA_SET_CMOV:
    case ZYDIS_ISA_SET_CMPXCHG16B:
    case ZYDIS_ISA_SET_F16C:
    case ZYDIS_ISA_SET_FAT_NOP:
    case ZYDIS_ISA_SET_FCMOV:
    case ZYDIS_ISA_SET_FMA:
    case ZYDIS_ISA_SET_FXSAVE:
    case ZYDIS_ISA_SET_FXSAVE64:
    case ZYDIS_ISA_SET_I186:
    case ZYDIS_ISA_SET_I286PROTECTED:
    case ZYDIS_ISA_SET_I286REAL:
    case ZYDIS_ISA_SET_I386:
    case ZYDIS_ISA_SET_I486:
    case ZYDIS_ISA_SET_I486REAL:
    case ZYDIS_ISA_SET_I86:
    case ZYDIS_ISA_SET_LAHF:
    case ZYDIS_ISA_SET_LONGMODE:
    case ZYDIS_ISA_SET_LZCNT:
    case ZYDIS_ISA_SET_MOVBE:
    case ZYDIS_ISA_SET_PAUSE:
    case ZYDIS_ISA_SET_PCLMULQDQ:
    case ZYDIS_ISA_SET_PENTIUMMMX:
    case ZYDIS_ISA_SET_PENTIUMREAL:
    case ZYDIS_ISA_SET_POPCNT:
    case ZYDIS_ISA_SET_PPRO:
    case ZYDIS_ISA_SET_PREFETCH_NOP:
    case ZYDIS_ISA_SET_RDPID:
    case ZYDIS_ISA_SET_RDPMC:
    case ZYDIS_ISA_SET_RDRAND:
    case ZYDIS_ISA_SET_RDSEED:
    case ZYDIS_ISA_SET_RDTSCP:
    case ZYDIS_ISA_SET_RDWRFSGS:
    case ZYDIS_ISA_SET_SSE:
    case ZYDIS_ISA_SET_SSE2:
    case ZYDIS_ISA_SET_SSE2MMX:
    case ZYDIS_ISA_SET_SSE3:
    case ZYDIS_ISA_SET_SSE3X87:
    case ZYDIS_ISA_SET_SSE4:
    case ZYDIS_ISA_SET_SSE42:
    case ZYDIS_ISA_SET_SSEMXCSR:
    case ZYDIS_ISA_SET_SSE_PREFETCH:
    case ZYDIS_ISA_SET_SSSE3:
    case ZYDIS_ISA_SET_SSSE3MMX:
    case ZYDIS_ISA_SET_X87:
    case ZYDIS_ISA_SET_XSAVE:
    case ZYDIS_ISA_SET_XSAVEC:
    case ZYDIS_ISA_SET_XSAVEOPT:
      return true;
    default:
      return info.mnemonic == ZYDIS_MNEMONIC_LZCNT;
  }
}

bool decode(u64 pc, std::span<const u8> code, Instruction& out) {
  ZydisDecoderContext context;
  ZydisDecodedInstruction info;
  const ZyanStatus status =
      ZydisDecoderDecodeInstruction(&kDecoder, &context, code.data(), code.size(), &info);
  if (status == ZYDIS_STATUS_NO_MORE_DATA) return false;

  out = {};
  out.pc = pc;
  out.bytes = code.data();
  if (ZYAN_FAILED(status)) {
    out.length = std::min(code.size(), kInstructionBytesMax);
    out.kind = Kind::kEmulated;
    return true;
  }
  out.length = info.length;
  out.kind = kind_of(info);
  describe_encoding(info, out);
  if (out.kind == Kind::kNop) {
    out.may_fault = out.reads_flags = false;
  } else if (out.kind == Kind::kPlain) {
    out.uses_x87 = uses_x87(info);
    out.may_fault = out.uses_x87 || may_fault(info);
    describe_flags(info, out);
  }
  return true;
}

Register general_register(ZydisRegister reg) {
  const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
  if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15) return kNoRegister;
  return static_cast<Register>(whole - ZYDIS_REGISTER_RAX);
}

Address FullDecoding::address_of(const ZydisDecodedOperand& operand) const {
  const ZydisDecodedOperandMem& memory = operand.mem;
  const bool rip_relative = memory.base == ZYDIS_REGISTER_RIP || memory.base == ZYDIS_REGISTER_EIP;
  return {
      .base = general_register(memory.base),
      .displacement = static_cast<i64>(memory.disp.value + (rip_relative ? pc + info.length : 0)),
      .index = general_register(memory.index),
      .scale_log2 = static_cast<u8>(memory.scale > 1 ? std::countr_zero(memory.scale) : 0),
      .truncated = info.address_width == 32,
  };
}

MemoryOperands memory_operands(const Instruction& instruction) {
  MemoryOperands found;
  if (instruction.kind == Kind::kNop || instruction.kind == Kind::kEmulated) return found;
  const FullDecoding full(instruction.pc, instruction.code());
  const ZydisDecodedInstruction& info = full.info;
  if (info.meta.category == ZYDIS_CATEGORY_PREFETCH) return found;

  for (const ZydisDecodedOperand& operand : std::span(full.operands).first(info.operand_count)) {
    if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY || operand.mem.type == ZYDIS_MEMOP_TYPE_AGEN) {
      continue;
    }
    if (found.count == found.items.size()) break;
    found.items[found.count++] = {
        .address = full.address_of(operand),
        .size = static_cast<u16>(operand.size / 8),
        .reads = (operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0,
        .writes = (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0,
        .atomic =
            (info.attributes & ZYDIS_ATTRIB_HAS_LOCK) != 0 || info.mnemonic == ZYDIS_MNEMONIC_XCHG,
        .exact = operand.mem.type == ZYDIS_MEMOP_TYPE_MEM &&
                 operand.mem.segment != ZYDIS_REGISTER_FS &&
                 operand.mem.segment != ZYDIS_REGISTER_GS && info.mnemonic != ZYDIS_MNEMONIC_XLAT &&
                 !has_register_bit_offset(full),
    };
  }
  return found;
}

std::optional<i32> bytes_popped(const Instruction& instruction) {
  const Kind kind = instruction.kind;
  if (kind == Kind::kNop || kind == Kind::kBranch || kind == Kind::kJump) return 0;
  if (kind != Kind::kPlain) return std::nullopt;
  const FullDecoding full(instruction.pc, instruction.code());
  const auto& [first, second] = std::tie(full.operands[0], full.operands[1]);
  const bool to_register = first.type == ZYDIS_OPERAND_TYPE_REGISTER && first.size == 64;
  const bool to_rsp = to_register && first.reg.value == ZYDIS_REGISTER_RSP;
  if (full.info.mnemonic == ZYDIS_MNEMONIC_POP && to_register && !to_rsp) return sizeof(u64);
  if (full.info.mnemonic == ZYDIS_MNEMONIC_ADD && to_rsp &&
      second.type == ZYDIS_OPERAND_TYPE_IMMEDIATE && second.imm.value.u <= UINT16_MAX) {
    return second.imm.value.u;
  }
  for (const ZydisDecodedOperand& operand :
       std::span(full.operands).first(full.info.operand_count)) {
    if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) == 0) continue;
    if (operand.type != ZYDIS_OPERAND_TYPE_REGISTER ||
        general_register(operand.reg.value) == kRsp) {
      return std::nullopt;
    }
  }
  return 0;
}

u64 evaluate(const Address& address, const Cpu& cpu) {
  u64 sum = address.displacement;
  if (address.base != kNoRegister) sum += cpu.regs[address.base];
  if (address.index != kNoRegister) sum += cpu.regs[address.index] << address.scale_log2;
  return address.truncated ? static_cast<u32>(sum) : sum;
}

}  // namespace norn::translator
