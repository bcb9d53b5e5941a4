#include "translator/decoder.h"

#include <gtest/gtest.h>

#include "base/random.h"
#include "translator/zydis.h"

namespace norn::translator {
namespace {

// Random bytes, with more prefixes and escapes than chance would give.
std::array<u8, 16> random_code(Random& random) {
  std::array<u8, 16> code{};
  random.fill(code.data(), code.size());
  size_t at = 0;
  if (random.one_in(4)) code[at++] = std::array<u8, 3>{0x66, 0xf2, 0xf3}[random.below(3)];
  if (random.one_in(2)) code[at++] = 0x40 + random.below(16);
  if (random.one_in(2)) code[at++] = 0x0f;
  if (random.one_in(8)) code[at] = random.one_in(2) ? 0x38 : 0x3a;
  return code;
}

TEST(Decoder, AgreesWithTheFullDecoder) {
  Random random(1);
  const auto decoder = std::make_unique<Decoder>();
  for (int i = 0; i < 1'000'000; ++i) {
    const auto bytes = random_code(random);
    const auto code = std::span(bytes).first(random.one_in(8) ? random.below(16) : 16);
    Instruction quick;
    Instruction full;
    const bool complete = decode(0x1000, code, full);
    ASSERT_EQ(decoder->decode(0x1000, code, quick), complete) << testing::PrintToString(bytes);
    ASSERT_TRUE(!complete || quick == full) << testing::PrintToString(bytes);
  }
}

// An instruction that is copied must be known for all that it touches.
TEST(Decoder, TraitsCoverEveryOperand) {
  Random random(2);
  for (int i = 0; i < 1'000'000; ++i) {
    const auto code = random_code(random);
    Instruction instruction;
    if (!decode(0, code, instruction) || instruction.kind != Instruction::Kind::kPlain) continue;
    const FullDecoding full(0, code);
    for (const auto& operand : std::span(full.operands).first(full.info.operand_count)) {
      bool covered = true;
      if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) {
        covered = instruction.may_fault || operand.mem.type == ZYDIS_MEMOP_TYPE_AGEN;
      } else if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) {
        const ZydisRegisterClass type = ZydisRegisterGetClass(operand.reg.value);
        covered =
            type != ZYDIS_REGCLASS_IP &&
            (instruction.uses_x87 || (type != ZYDIS_REGCLASS_X87 && type != ZYDIS_REGCLASS_MMX));
      }
      ASSERT_TRUE(covered) << ZydisMnemonicGetString(full.info.mnemonic);
    }
  }
}

}  // namespace
}  // namespace norn::translator
