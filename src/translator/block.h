#pragma once

#include <span>
#include <utility>

#include "base/location.h"
#include "translator/flat_map.h"
#include "translator/instruction.h"

// The records that describe translated code. All but Unit live in the arena.
//
// Fast code does not count each instruction. At every point in it, the true count is what the
// counters have been charged plus a constant, which these records call `pending`.
namespace norn::translator {

// Fast code charges the counters now and then, so it may only run well short of the budget. Stepped
// code checks the budget before each instruction, and can be entered at each. Logged code also
// records data accesses.
enum class Flavour : u8 { kFast, kStepped, kFastLogged, kSteppedLogged };
constexpr size_t kFlavours = 4;

constexpr bool is_stepped(Flavour flavour) { return (static_cast<u8>(flavour) & 1) != 0; }
constexpr bool is_logged(Flavour flavour) { return flavour >= Flavour::kFastLogged; }

// The flavours share a space's table of indirect targets, each adding its own number to addresses.
constexpr u64 target_tag(Flavour flavour) { return static_cast<u8>(flavour) * 0x3c6ef372fe94f82b; }

// In instructions. Longer traces, and a wider range for the `pending` that one may start with,
// save charges but lengthen each exact stop.
constexpr size_t kBasicBlockMax = 64;
constexpr size_t kTraceMax = 192;
constexpr i32 kBiasMax = 96;
constexpr i32 kBiasMin = -64;
// How far a block is searched for the instruction that makes the flags on entry irrelevant.
constexpr size_t kFlagLookahead = 16;
// Fast code stays this many instructions short of the budget. It is then sure to get from a
// failed charge to the instruction that replaces the flags which the charge destroyed.
constexpr i64 kFastMargin = kBiasMax + kTraceMax + kFlagLookahead + 1;

// A `rep` instruction costs one more for each 2^this iterations.
constexpr int kRepCostShift = 4;

struct Block;

// A way out of translated code.
struct ExitPoint {
  enum class Kind : u8 {
    kEdge,      // An Edge that is not linked.
    kIndirect,  // Context::target is the new pc. `pc` is the branch, and `detail` its push.
    kCharge,    // Counter number `detail` ran out.
    kSteps,     // Context::steps_left ran out.
    kStop,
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

// A direct branch to `pc`. `code` is the end of the jump that linking redirects. If the guest's
// branch is conditional, it is `detail` bytes from the start of the block.
struct Edge : ExitPoint {
  Edge* next_incoming = nullptr;
  i32 stub_distance = 0;  // From `code` to the jump's target while it is unlinked.
  // If the code this far before `code` can recreate the flags, its length.
  u8 flag_setter_length = 0;
  u8 flag_setter_distance = 0;
  bool is_jcc : 1 = false;
  bool linked : 1 = false;
  bool taken : 1 = false;
  bool unreported : 1 = false;  // Coverage has yet to hear of it.

  void redirect(const u8* target) const {
    if (is_jcc) return Assembler(code - sizeof(i32)).relative(target);
    Assembler jump(code - kJumpBytes);
    target == code ? jump.long_nop() : jump.jump(target);
  }
  void unlink() {
    redirect(code + stub_distance);
    linked = false;
  }
};

// How to find the guest's state if the host code from `host_offset` on faults.
struct FaultSite {
  i32 guest_offset = 0;
  u16 host_offset = 0;
  i16 pending = 0;
  // If not zero, this is a check of the translator's own. A fault counts as a mismatch, which the
  // `jne` this many bytes on deals with.
  u8 jump_distance = 0;
  Register borrowed = kNoRegister;  // Its value is in the Context.
  u8 accesses_logged = 0;
  bool is_rep = false;
};

// A way into translated code.
struct Entry {
  Block* block = nullptr;
  u8* code = nullptr;
  i16 bias = 0;             // `pending` at `code`.
  bool flags_dead = false;  // Nothing can see the flags that it is entered with.
  u8 check_bytes = 0;       // Stepped code: the size of its checks of the budget and for a stop.
  u8 steps_to_branch = 0;   // Stepped code: if no branch leads here, how far it is past the next.
};

// Translations that come and go together, and so may be linked to each other.
struct Unit {
  std::array<FlatMap<Entry*, 7>, kFlavours> entries;
  FlatMap<const u8*> headers;  // Of a file: all that any space has needed, by key.

  Entry* find(Flavour flavour, u64 pc) const { return entries[static_cast<u8>(flavour)].get(pc); }
  Entry* find_live(Flavour flavour, u64 pc) const;
  void add(Flavour flavour, u64 pc, Entry* entry) {
    entries[static_cast<u8>(flavour)].set(pc, entry);
  }
};

// Consecutive guest bytes that a block was made from.
struct Segment {
  u64 pc = 0;
  std::span<const u8> bytes;
  Block* block = nullptr;
  Segment* next_nearby = nullptr;  // Of those whose locations start on the same page.

  u64 end() const { return pc + bytes.size(); }
};

// What sampling has seen of a basic block.
struct Profile {
  u64 favourite = 0;  // The commonest successor, if any has a majority.
  u8 lead = 0;        // Of the favourite over all the others.
  u8 samples = 0;
  u8 heat = 0;  // Visits since it last went into a trace.
};

// Either a basic block, which ends at its first branch, or a trace: a hot path through several.
struct Block {
  enum class State : u8 {
    kLive,
    kDormant,  // Its bytes may have changed. It revives if they turn out not to have.
    kDead,
  };

  u64 start = 0;
  Location location;  // Of `start`.
  Unit* unit = nullptr;
  Flavour flavour = Flavour::kFast;
  State state = State::kLive;
  bool self_checking = false;  // Compares the guest's bytes as it runs.
  bool loops = false;          // A trace that leads back to its start.
  Instruction::Kind ending = Instruction::Kind::kPlain;
  u16 code_size = 0;
  u8* code = nullptr;
  u8* header = nullptr;  // For indirect branches, once one has led here.
  std::span<Segment> segments;
  std::span<const FaultSite> fault_sites;
  Edge* incoming = nullptr;
  Block* head = nullptr;  // Of a trace: the basic block that it took the place of.
  u64 branch_target = 0;
  Profile profile;

  u64 target_key() const { return start + target_tag(flavour); }
  bool is_trace() const { return head != nullptr; }
  Location location_of(u64 pc) const { return {location.content, location.offset + pc - start}; }
  const FaultSite* fault_site_at(const u8* host) const {
    const FaultSite* found = nullptr;
    for (const FaultSite& site : fault_sites) {
      if (code + site.host_offset <= host) found = &site;
    }
    return found;
  }
  void unlink_incoming() {
    for (; incoming != nullptr; incoming = incoming->next_incoming) incoming->unlink();
  }
};

inline Entry* Unit::find_live(Flavour flavour, u64 pc) const {
  Entry* entry = find(flavour, pc);
  return entry != nullptr && entry->block->state == Block::State::kLive ? entry : nullptr;
}

}  // namespace norn::translator
