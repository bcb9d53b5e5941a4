#pragma once

#include <optional>
#include <span>

#include "translator/assembler.h"

namespace norn::translator {

// What an instruction does, whatever its operands.
struct Traits {
  enum class Kind : u8 {
    kPlain,  // Runs as it is, apart from a RIP-relative operand.
    kNop,
    kRep,
    kBranch,      // jcc.
    kLoopBranch,  // loop, loope, loopne, jrcxz.

    kJump,
    kCall,
    kIndirectJump,
    kIndirectCall,
    kReturn,
    kSyscall,
    kPause,
    kTimestamp,
    kEmulated,  // Left to `emulate`, as is any instruction that always raises an exception.
  };

  Kind kind = Kind::kPlain;
  bool is_vex : 1 = false;
  bool one_byte_opcode : 1 = false;
  bool address_32 : 1 = false;
  bool operand_16 : 1 = false;
  bool uses_fs : 1 = false;
  bool uses_gs : 1 = false;
  bool uses_x87 : 1 = false;
  bool may_fault : 1 = true;
  bool reads_flags : 1 = true;
  bool replaces_flags : 1 = false;   // Sets all six status flags, whatever they were.
  bool only_sets_flags : 1 = false;  // cmp and test: running one twice does no harm.

  bool operator==(const Traits&) const = default;
};

// What the translator needs to know of one guest instruction.
struct Instruction : Traits {
  u64 pc = 0;
  // Of a direct branch or a RIP-relative operand; for `ret`, its count of bytes.
  u64 target = 0;
  const u8* bytes = nullptr;
  u8 length = 0;
  u8 opcode = 0;  // The last byte of it.

  u8 prefix_count = 0;  // Only if it uses FS.
  u8 modrm_offset = 0;
  u8 rex = 0;           // The W, R, X and B bits.
  u8 rex_b_offset = 0;  // Of the REX or VEX byte that extends the base register, if it does.
  u8 vex_register = 0;  // VEX.vvvv, or else 0.

  bool rip_relative = false;

  bool operator==(const Instruction&) const = default;
  u64 next_pc() const { return pc + length; }
  std::span<const u8> code() const { return {bytes, length}; }
  u8 modrm() const { return bytes[modrm_offset]; }
};

// Returns false if `code` ends before the instruction does.
bool decode(u64 pc, std::span<const u8> code, Instruction& out);

// An operand in memory, explicit or not.
struct MemoryOperand {
  Address address;
  u16 size = 0;
  bool reads = false;
  bool writes = false;
  bool atomic = false;
  // False if `address` is not the whole story: a segment base, a vector index or a bit offset.
  bool exact = true;
};

struct MemoryOperands {
  std::array<MemoryOperand, 2> items;
  size_t count = 0;

  const MemoryOperand* begin() const { return items.data(); }
  const MemoryOperand* end() const { return items.data() + count; }
};

// Costs a second, full decoding.
MemoryOperands memory_operands(const Instruction& instruction);

// By how much the instruction raises rsp, if that is plain to see and it writes no memory.
std::optional<i32> bytes_popped(const Instruction& instruction);

u64 evaluate(const Address& address, const Cpu& cpu);

}  // namespace norn::translator
