#pragma once

#include "translator/instruction.h"

namespace norn::translator {

// Gives what `decode` gives, several times faster. Nine instructions in ten have no prefix but REX,
// and differ from others with their opcode only in their operands, so one decoding serves for all.
class Decoder {
 public:
  bool decode(u64 pc, std::span<const u8> code, Instruction& out);

 private:
  struct Form {
    Traits traits;
    u8 immediate_bytes : 4 = 0;
    bool has_modrm : 1 = false;
    bool known : 1 = false;
  };

  // By opcode map, opcode, REX.W, and the mode and extension in the ModRM byte.
  std::array<Form, 2 * 256 * 2 * 2 * 8> forms_{};
};

}  // namespace norn::translator
