#pragma once

#include "translator/arena.h"
#include "translator/block.h"

namespace norn::translator {

// How a charge keeps the guest's flags.
struct FlagKeeping {
  bool needed = true;
  std::span<const u8> setter;  // Code that recreates them. Without it they are saved.
};

// Writes the sequences that blocks and the links between them have in common.
class Emitter {
 public:
  explicit Emitter(Arena& arena);

  // Leaves by `point`, which must be in the arena.
  void leave(Assembler& code, const ExitPoint* point);
  // Cold code that leaves by a copy of `point`, after reloading rcx if it is `borrowed`.
  u8* exit_stub(const ExitPoint& point, Register borrowed = kNoRegister);

  // Takes `amount` from a counter. `after` gives the guest's state once that is done.
  void charge(i32 amount, const FlagKeeping& flags, ExitPoint after);
  // The same for the iterations of the `rep` that just ended.
  void charge_iterations(ExitPoint after);

  // These borrow rax.
  void save_flags(Assembler& code);
  void restore_flags(Assembler& code);

  // An indirect branch borrows rcx and rdx, loads its target into rdx and jumps through the
  // space's table, to a header that checks the target and gives the registers back.
  void begin_indirect();
  void jump_through_table(Flavour flavour);
  u8* header(u64 key);
  // For a block that was translated without one.
  u8* detached_header(const Entry& entry);

  // Code that leads from `edge` to an entry with another bias.
  u8* bridge(const Edge& edge, const Entry& target);
  // Code that leads from `edge` to another unit, by way of the space's table.
  u8* far_bridge(const Edge& edge);

  // Where the value of a borrowed register is.
  u64* slot_of(Register borrowed) const;

 private:
  i64* next_counter(ExitPoint& after);
  void finish_charge(const FlagKeeping& flags, ExitPoint after);
  void recover_flags(Assembler& code, const FlagKeeping& flags);

  Arena& arena_;
  Context& context_;
  Assembler& code_;
  Assembler& cold_;
  bool loop_is_fast_;
  u32 charges_ = 0;
};

}  // namespace norn::translator
