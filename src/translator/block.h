#pragma once

#include <span>
#include <utility>

#include "base/location.h"
#include "translator/assembler.h"
#include "translator/flat_map.h"

// The records that describe translated code. All but Unit live in the arena.
//
// Fast code does not count each instruction. At every point in it, the true count is what the
// counters have been charged plus a constant, which these records call `pending`.
namespace norn::translator {

enum class Flavour : u8 {
  kFast,     // Charges the counters now and then, so it may only run well short of the budget.
  kStepped,  // Checks the budget before each instruction, and can be entered at each.
  kTraced,   // Stepped, and logs data accesses.
};
constexpr size_t kFlavours = 3;

// Longer blocks mostly hold code that never runs.
constexpr size_t kBlockInstructionsMax = 64;
// The `pending` that a block may start with. Wider saves charges but lengthens each exact stop.
constexpr i32 kBiasMax = 96;
constexpr i32 kBiasMin = -64;
// How far a block is searched for the instruction that makes the flags on entry irrelevant.
constexpr size_t kFlagLookahead = 16;
// Fast code stays this many instructions short of the budget. It is then sure to get from a
// failed charge to the instruction that replaces the flags which the charge destroyed.
constexpr i64 kFastMargin = kBiasMax + kBlockInstructionsMax + kFlagLookahead + 1;

// A `rep` instruction costs one more for each 2^this iterations.
constexpr int kRepCostShift = 4;

struct Block;
struct Entry;

// A way out of translated code.
struct ExitPoint {
  enum class Kind : u8 {
    kEdge,      // An Edge that is not linked.
    kIndirect,  // Context::target is the new pc. `pc` is the branch, and `detail` its push.
    kCharge,    // Counter number `detail` ran out.
    kSteps,     // Context::steps_left ran out.
    kStop,
    kProbe,  // The first fall through a branch of `detail` bytes.
    kStale,  // The guest's bytes differ from those that were translated.
    kNeedX87,
    kRep,  // A `rep` is done, and its iterations are uncounted. It logged `detail` accesses.
    kSyscall,
    kPause,
    kTimestamp,
    kEmulate,      // `code` holds the instruction, of `detail` bytes.
    kInterrupted,  // By a host signal.
  };

  Kind kind;
  bool narrow_count = false;  // For kRep: it counted in ecx.
  i16 pending = 0;
  i32 detail = 0;
  u64 pc = 0;
  u8* code = nullptr;  // Where fast code can go on from.
  Block* block = nullptr;
};

// A direct branch to `pc`. `code` is the end of the jump that linking redirects.
struct Edge : ExitPoint {
  u8* stub = nullptr;  // The jump's target while unlinked.
  Edge* next_incoming = nullptr;
  // The way to the last target, if it needed code of its own. It serves again if that revives.
  const Entry* bridged = nullptr;
  u8* bridge = nullptr;
  // Guest code that recreates the flags as they are at the branch, if there is any.
  const u8* flag_setter = nullptr;
  u8 flag_setter_length = 0;
  bool linked = false;
  bool unreported = false;  // Coverage has yet to hear of the branch at `branch_offset`.
  u16 branch_offset = 0;

  void redirect(const u8* target) const { Assembler(code - sizeof(i32)).relative(target); }
};

// How to find the guest's state if the host code from `host_offset` on faults.
struct FaultSite {
  u16 host_offset = 0;
  u16 guest_offset = 0;
  i16 pending = 0;
  Register borrowed = kNoRegister;  // Its value is in the Context.
  u8 accesses_logged : 2 = 0;
  bool is_rep : 1 = false;
  u32 handler = 0;  // If not zero, the offset in the arena of code that deals with the fault.
};

// A way into translated code.
struct Entry {
  Block* block = nullptr;
  u8* code = nullptr;
  u8* header = nullptr;     // Fast code: for indirect branches, if it was made for them.
  u8* body = nullptr;       // Stepped code: past the checks of the budget and for a stop.
  i16 bias = 0;             // `pending` at `code`.
  bool flags_dead = false;  // Nothing can see the flags that it is entered with.
  u8 steps_to_branch = 0;   // Stepped code: if no branch leads here, how far it is past the next.
};

// Translations that come and go together, and so may be linked to each other.
struct Unit {
  std::array<FlatMap<Entry*>, kFlavours> entries;

  Entry* find(Flavour flavour, u64 pc) const { return entries[static_cast<u8>(flavour)].get(pc); }
  Entry* find_live(Flavour flavour, u64 pc) const;
  void add(Flavour flavour, u64 pc, Entry* entry) {
    entries[static_cast<u8>(flavour)].set(pc, entry);
  }
};

// The translation of consecutive instructions, with a side exit at each conditional branch.
struct Block {
  enum class State : u8 {
    kLive,
    kDormant,  // Its bytes may have changed. It revives if they turn out not to have.
    kDead,
  };

  Range guest;
  Location location;  // Of guest.start.
  Unit* unit = nullptr;
  Flavour flavour = Flavour::kFast;
  State state = State::kLive;
  bool self_checking = false;  // Compares the guest's bytes as it runs.
  const u8* source = nullptr;  // A copy of them, unless a file holds them.
  u8* code = nullptr;
  u8* code_end = nullptr;
  u8* header = nullptr;
  std::span<const FaultSite> fault_sites;
  Edge* incoming = nullptr;
  Block* next_nearby = nullptr;  // Of those whose locations start on the same page.

  Location location_of(u64 pc) const {
    return {location.content, location.offset + pc - guest.start};
  }
  const FaultSite* fault_site_at(const u8* host) const {
    const FaultSite* found = nullptr;
    for (const FaultSite& site : fault_sites) {
      if (code + site.host_offset <= host) found = &site;
    }
    return found;
  }
  // Makes it unreachable by direct branches.
  void retire(State new_state) {
    state = new_state;
    for (; incoming != nullptr; incoming = incoming->next_incoming) {
      incoming->redirect(incoming->stub);
      incoming->linked = false;
    }
  }
};

inline Entry* Unit::find_live(Flavour flavour, u64 pc) const {
  Entry* entry = find(flavour, pc);
  return entry != nullptr && entry->block->state == Block::State::kLive ? entry : nullptr;
}

}  // namespace norn::translator
