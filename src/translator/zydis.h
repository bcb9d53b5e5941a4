#pragma once

#include <Zydis/Decoder.h>

#include <span>

#include "translator/instruction.h"

namespace norn::translator {

// Decodes as the simulated CPU does: the hints of MPX and CET are the nops they once were.
constexpr ZydisDecoder kDecoder = [] {
  ZydisDecoder decoder{ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64, {}};
  decoder.decoder_mode[ZYDIS_DECODER_MODE_LZCNT] = ZYAN_TRUE;
  decoder.decoder_mode[ZYDIS_DECODER_MODE_TZCNT] = ZYAN_TRUE;
  return decoder;
}();

// An instruction with all its operands.
struct FullDecoding {
  FullDecoding(u64 address, std::span<const u8> code)
      : pc(address),
        status(
            ZydisDecoderDecodeFull(&kDecoder, code.data(), code.size(), &info, operands.data())) {}

  // Without the base of its segment.
  Address address_of(const ZydisDecodedOperand& operand) const;

  u64 pc;
  ZydisDecodedInstruction info;
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands;
  ZyanStatus status;
};

// The general register that `reg` is all or part of, or kNoRegister.
Register general_register(ZydisRegister reg);

// Whether the simulated CPU has the instruction at all.
bool is_implemented(const ZydisDecodedInstruction& info);

}  // namespace norn::translator
