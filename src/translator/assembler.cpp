#include "translator/assembler.h"

namespace norn::translator {

void Assembler::subtract(const void* slot, i32 amount) {
  const bool small = fits_i8(amount);
  bytes({0x48, small ? 0x83 : 0x81, 0x2d});
  relative(slot, small ? 1 : 4);
  if (small) {
    bytes({amount});
  } else {
    immediate(amount);
  }
}

void Assembler::store32(const void* slot, u32 value) {
  bytes({0xc7, 0x05});
  relative(slot, sizeof value);
  immediate(value);
}

void Assembler::push(const void* slot) {
  bytes({0xff, 0x35});
  relative(slot);
}

void Assembler::lea(Register to, const Address& address) {
  if (address.base == kNoRegister && address.index == kNoRegister) {
    move(to, address.truncated ? static_cast<u32>(address.displacement) : address.displacement);
  } else {
    with_address(0x8d, to, address);
  }
}

void Assembler::move(Register to, u64 value) {
  if (value <= UINT32_MAX) {
    if (to >= kR8) bytes({0x41});
    bytes({0xb8 | (to & 7)});
    immediate(static_cast<u32>(value));
  } else {
    bytes({rex_w(kRax, to), 0xb8 | (to & 7)});
    immediate(value);
  }
}

void Assembler::compare(const Address& address, std::span<const u8> value) {
  constexpr auto kCmpExtension = static_cast<Register>(7);
  with_address(value.size() == 1 ? 0x80 : 0x81, kCmpExtension, address, value.size() == 8);
  copy(value.first(value.size() == 1 ? 1 : 4));
}

void Assembler::with_address(u8 opcode, Register reg, const Address& address, bool wide) {
  const bool has_base = address.base != kNoRegister;
  // In a SIB byte these two numbers stand for "none".
  const Register base = has_base ? address.base : kRbp;
  const Register index = address.index != kNoRegister ? address.index : kRsp;
  const bool small = has_base && fits_i8(address.displacement);
  const int mod = small ? 0x40 : (has_base ? 0x80 : 0x00);

  if (address.truncated) bytes({0x67});
  const int rex = rex_w(reg, base, index) & (wide ? 0xff : 0xf7);
  if (rex != 0x40) bytes({rex});
  bytes({opcode});
  if (has_base && index == kRsp && (base & 7) != kRsp) {
    bytes({mod | (reg & 7) << 3 | (base & 7)});
  } else {
    bytes({mod | (reg & 7) << 3 | 4, address.scale_log2 << 6 | (index & 7) << 3 | (base & 7)});
  }
  if (small) {
    immediate(static_cast<i8>(address.displacement));
  } else {
    immediate(static_cast<i32>(address.displacement));
  }
}

}  // namespace norn::translator
