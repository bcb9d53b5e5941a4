#include "translator/decoder.h"

#include "translator/architecture.h"

namespace norn::translator {
namespace {

using Kind = Instruction::Kind;

constexpr u32 kTwoByte = 0x100;

// Opcodes whose meaning depends on nothing but what selects a Form.
constexpr std::array<bool, 2 * kTwoByte> kIsRegular = [] {
  constexpr std::pair<u32, u32> kRanges[] = {
      {0x00, 0x05},   {0x08, 0x0d},   {0x10, 0x15},   {0x18, 0x1d},   {0x20, 0x25},
      {0x28, 0x2d},   {0x30, 0x35},   {0x38, 0x3d},   {0x50, 0x5f},   {0x63, 0x63},
      {0x68, 0x6b},   {0x70, 0x8b},   {0x8d, 0x8d},   {0x98, 0x99},   {0xa8, 0xa9},
      {0xb0, 0xc1},   {0xc3, 0xc3},   {0xc6, 0xc7},   {0xc9, 0xc9},   {0xd0, 0xd3},
      {0xe8, 0xe9},   {0xeb, 0xeb},   {0xf6, 0xf7},   {0xfe, 0xff},   {0x110, 0x111},
      {0x11f, 0x11f}, {0x128, 0x129}, {0x140, 0x14f}, {0x180, 0x19f}, {0x1af, 0x1af},
      {0x1b6, 0x1b7}, {0x1be, 0x1bf},
  };
  std::array<bool, 2 * kTwoByte> regular{};
  for (const auto& [first, last] : kRanges) {
    for (u32 opcode = first; opcode <= last; ++opcode) regular[opcode] = true;
  }
  return regular;
}();

// The length of a ModRM byte with its SIB byte and displacement.
size_t operand_bytes(const u8* modrm) {
  const u32 mod = *modrm >> 6;
  if (mod == 3) return 1;
  const bool has_sib = (*modrm & 7) == 4;
  const bool has_no_base = mod == 0 && (modrm[has_sib ? 1 : 0] & 7) == 5;
  return (has_sib ? 2 : 1) + (mod == 2 || has_no_base ? 4 : mod);
}

i64 read_signed(const u8* at, size_t size) {
  if (size == 1) return static_cast<i8>(*at);
  i32 value = 0;
  std::memcpy(&value, at, sizeof value);
  return value;
}

}  // namespace

bool Decoder::decode(u64 pc, std::span<const u8> code, Instruction& out) {
  const u8* at = code.data();
  // REX, two bytes of opcode, ModRM and SIB are read before the length is known.
  if (code.size() < 5) return translator::decode(pc, code, out);
  const u8 rex = (*at & 0xf0) == 0x40 ? *at++ & 15 : 0;
  const u32 opcode = *at == 0x0f ? kTwoByte | *++at : *at;
  if (!kIsRegular[opcode]) return translator::decode(pc, code, out);
  const u8* modrm = ++at;
  const u8 modrm_offset = modrm - code.data();

  Form& form = forms_[opcode << 5 | (rex & 8) << 1 | (*modrm >= 0xc0 ? 8 : 0) | (*modrm >> 3 & 7)];
  if (!form.known) {
    if (!translator::decode(pc, code, out)) return false;
    form.known = out.kind != Kind::kEmulated;
    form.traits = out;
    form.has_modrm = out.modrm_offset != 0;
    form.immediate_bytes = out.length - modrm_offset - (form.has_modrm ? operand_bytes(modrm) : 0);
    return true;
  }

  if (form.has_modrm) at += operand_bytes(modrm);
  const size_t length = at + form.immediate_bytes - code.data();
  if (length > code.size()) return false;
  out = {form.traits};
  out.pc = pc;
  out.bytes = code.data();
  out.length = length;
  out.opcode = opcode;
  out.rex = rex;
  out.modrm_offset = form.has_modrm ? modrm_offset : 0;
  out.rip_relative = form.has_modrm && (*modrm & 0xc7) == 5;
  if (out.rip_relative) {
    out.target = out.next_pc() + read_signed(modrm + 1, sizeof(i32));
  } else if (out.kind == Kind::kBranch || out.kind == Kind::kJump || out.kind == Kind::kCall) {
    out.target = out.next_pc() + read_signed(at, form.immediate_bytes);
  }
  return true;
}

}  // namespace norn::translator
