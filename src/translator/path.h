#pragma once

#include <vector>

#include "translator/block.h"
#include "translator/decoder.h"

namespace norn::translator {

class Coverage;

// An instruction of a block that is being translated, and what goes before it.
struct Step : Instruction {
  u64 expected = 0;  // In a trace: where this branch is likely to lead, if that is known.
  bool has_stop = false;
  bool charge_saves_flags = false;
  i32 charge = 0;
  u16 bytes_to_check = 0;
  // The `ret` whose target is checked before this step, which is then at this offset from rsp.
  const Step* checks_return = nullptr;
  i32 return_offset = 0;
  bool checked_earlier = false;
};

// The guest instructions that make up one block.
struct Path {
  std::vector<Step> steps;
  std::vector<Segment> segments;

  Decoder decoder;

  void clear() {
    steps.clear();
    segments.clear();
  }
  // Decodes up to the first branch. `bytes` must hold at least one instruction.
  void add_basic_block(u64 pc, std::span<const u8> bytes);
  // Follows the profile from a hot basic block, within its unit.
  void choose_trace(Block& head, const Coverage& coverage);
};

}  // namespace norn::translator
