#pragma once

#include <cstring>
#include <initializer_list>
#include <span>

#include "translator/cpu.h"

namespace norn::translator {

constexpr auto kNoRegister = static_cast<Register>(0xff);
constexpr size_t kJumpBytes = 5;

// Condition codes, as jcc encodes them.
enum class Condition : u8 { kNotEqual = 5, kSign = 8 };

// base + index * 2^scale_log2 + displacement.
struct Address {
  Register base = kNoRegister;
  i64 displacement = 0;
  Register index = kNoRegister;
  u8 scale_log2 = 0;
  bool truncated = false;  // To 32 bits.
};

constexpr bool fits_i8(i64 value) { return value == static_cast<i8>(value); }
constexpr bool fits_i32(i64 value) { return value == static_cast<i32>(value); }

// Writes the few instructions that the translator adds to a guest's own. A `slot` is a variable
// within reach of a RIP-relative operand. Nothing here changes flags unless its name implies it.
class Assembler {
 public:
  explicit Assembler(u8* at = nullptr) : at_(at) {}

  u8* here() const { return at_; }

  void bytes(std::initializer_list<int> values) {
    for (const int value : values) *at_++ = static_cast<u8>(value);
  }
  void copy(std::span<const u8> code) {
    std::memcpy(at_, code.data(), code.size());
    at_ += code.size();
  }
  template <class T>
  void immediate(T value) {
    std::memcpy(at_, &value, sizeof value);
    at_ += sizeof value;
  }
  // A 32-bit distance to `target` from the end of an instruction with `trailing` more bytes.
  void relative(const void* target, int trailing = 0) {
    immediate(static_cast<i32>(static_cast<const u8*>(target) - (at_ + 4 + trailing)));
  }
  void skip_to_multiple_of(u64 alignment) { at_ += -reinterpret_cast<u64>(at_) & (alignment - 1); }

  void store(const void* slot, Register from) { with_slot(0x89, from, slot); }
  void load(Register to, const void* slot) { with_slot(0x8b, to, slot); }
  void add(Register to, const void* slot) { with_slot(0x03, to, slot); }
  void subtract(const void* slot, Register amount) { with_slot(0x29, amount, slot); }
  void subtract(const void* slot, i32 amount);
  void store32(const void* slot, u32 value);
  void push(const void* slot);

  void store(const Address& to, Register from) { with_address(0x89, from, to); }
  void load(Register to, const Address& from) { with_address(0x8b, to, from); }
  void lea(Register to, const Address& address);
  // Compares memory with `value`, of 1, 4 or 8 bytes. Eight must be the extension of four.
  void compare(const Address& address, std::span<const u8> value);
  void move(Register to, u64 value);
  void write_gs_base(Register from) {
    bytes({0xf3, rex_w(kRax, from), 0x0f, 0xae, 0xd8 | (from & 7)});
  }

  void jump(const void* target) {
    bytes({0xe9});
    relative(target);
  }
  void jump_if(Condition condition, const void* target) {
    bytes({0x0f, 0x80 | static_cast<u8>(condition)});
    relative(target);
  }
  void jump_unless_rcx_zero(const void* target) {
    bytes({0xe3, kJumpBytes});
    jump(target);
  }
  // Takes the room of a jump, so that either can be written over the other.
  void long_nop() { bytes({0x0f, 0x1f, 0x44, 0x00, 0x00}); }

 private:
  static int rex_w(Register reg, Register base = kRax, Register index = kRax) {
    return 0x48 | (reg >> 3) << 2 | (index >> 3) << 1 | base >> 3;
  }
  void with_slot(u8 opcode, Register reg, const void* slot) {
    bytes({rex_w(reg), opcode, (reg & 7) << 3 | 5});
    relative(slot);
  }
  void with_address(u8 opcode, Register reg, const Address& address, bool wide = true);

  u8* at_;
};

}  // namespace norn::translator
