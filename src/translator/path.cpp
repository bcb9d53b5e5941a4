#include "translator/path.h"

#include <algorithm>

#include "translator/coverage.h"

namespace norn::translator {
namespace {

using Kind = Instruction::Kind;

// A trace ends where it is less likely than this to have got to.
constexpr float kReachMin = 0.15;
// A wrong guess at an indirect branch costs about as much as four right ones save.
constexpr float kIndirectOddsMin = 0.85;
// A trace this long ends where it meets itself or another. Shorter loops are unrolled, since their
// charges would wait for each other.
constexpr size_t kJoinInstructionsMin = 32;

float odds_of_favourite(const Profile& profile) {
  return static_cast<float>(profile.samples + profile.lead) /
         static_cast<float>(2 * profile.samples);
}

class TraceChooser {
 public:
  TraceChooser(Path& path, const Block& head, const Coverage& coverage)
      : path_(path), head_(head), coverage_(coverage) {}

  // Adds a basic block, and returns the next, if the trace is to go on.
  Block* extend(Block& block);

 private:
  u64 successor(const Step& last, const Profile& profile);
  u64 likely_direction(const Step& branch, const Profile& profile);
  u64 likely_target(const Profile& profile);
  bool should_end_before(const Block& next) const;

  Path& path_;
  const Block& head_;
  const Coverage& coverage_;
  std::vector<u64> return_addresses_;
  std::vector<std::pair<u64, u64>> visited_;  // Each with the return address at the time.
  float reach_ = 1;
};

Block* TraceChooser::extend(Block& block) {
  block.profile.heat = 0;
  visited_.emplace_back(block.start, return_addresses_.empty() ? 0 : return_addresses_.back());
  path_.add_basic_block(block.start, block.segments[0].bytes);
  Step& last = path_.steps.back();
  const u64 pc = successor(last, block.profile);
  const Entry* entry = head_.unit->find_live(Flavour::kFast, pc);
  if (entry == nullptr || !fits_i32(2 * static_cast<i64>(pc - head_.start))) return nullptr;
  last.expected = pc;
  if (should_end_before(*entry->block)) return nullptr;
  return entry->block->is_trace() ? entry->block->head : entry->block;
}

// Zero if unknown.
u64 TraceChooser::successor(const Step& last, const Profile& profile) {
  if (last.kind == Kind::kCall || last.kind == Kind::kIndirectCall)
    return_addresses_.push_back(last.next_pc());
  switch (last.kind) {
    case Kind::kPlain:
    case Kind::kNop:
      return last.next_pc();
    case Kind::kJump:
    case Kind::kCall:
      return last.target;
    case Kind::kBranch:
      return likely_direction(last, profile);
    case Kind::kReturn:
      if (!return_addresses_.empty()) {
        const u64 address = return_addresses_.back();
        return_addresses_.pop_back();
        return address;
      }
      [[fallthrough]];
    case Kind::kIndirectJump:
    case Kind::kIndirectCall:
      // A wrong guess leaves for a block that starts at the branch, so that one must not guess.
      return last.pc == head_.start || last.uses_gs ? 0 : likely_target(profile);
    default:
      return 0;
  }
}

u64 TraceChooser::likely_direction(const Step& branch, const Profile& profile) {
  const bool taken = profile.favourite == branch.target;
  // The direction that a trace follows has no edge to report it.
  if (profile.samples == 0 || coverage_.wants(head_.location_of(branch.pc), taken)) return 0;
  reach_ *= odds_of_favourite(profile);
  return taken ? branch.target : branch.next_pc();
}

u64 TraceChooser::likely_target(const Profile& profile) {
  constexpr u8 kSamplesMin = 4;
  if (profile.samples < kSamplesMin || odds_of_favourite(profile) < kIndirectOddsMin) return 0;
  reach_ *= odds_of_favourite(profile);
  return profile.favourite;
}

bool TraceChooser::should_end_before(const Block& next) const {
  const size_t length = path_.steps.size();
  if (next.self_checking || next.loops || reach_ < kReachMin) return true;
  if (length + kBasicBlockMax > kTraceMax) return true;
  if (next.start == head_.start) return length >= kJoinInstructionsMin;
  // An inner loop gets a trace of its own.
  const auto lap =
      std::find(visited_.rbegin(), visited_.rend(), std::pair(head_.start, u64{0})).base();
  const std::pair place(next.start, return_addresses_.empty() ? 0 : return_addresses_.back());
  if (std::find(lap, visited_.end(), place) != visited_.end()) return true;
  return next.is_trace() && return_addresses_.empty() && length >= kJoinInstructionsMin;
}

}  // namespace

void Path::add_basic_block(u64 pc, std::span<const u8> bytes) {
  size_t size = 0;
  for (size_t count = 0; count < kBasicBlockMax; ++count) {
    Step& step = steps.emplace_back();
    if (!decoder.decode(pc + size, bytes.subspan(size), step)) {
      steps.pop_back();
      break;
    }
    size += step.length;
    if (step.kind != Kind::kPlain && step.kind != Kind::kNop) break;
  }
  segments.push_back({pc, bytes.first(size)});
}

void Path::choose_trace(Block& head, const Coverage& coverage) {
  TraceChooser chooser(*this, head, coverage);
  for (Block* block = &head; block != nullptr;) block = chooser.extend(*block);
}

}  // namespace norn::translator
