#include "translator/sampler.h"

#include <algorithm>

#include "base/hash.h"

namespace norn::translator {
namespace {

using Kind = Instruction::Kind;

// With these, a block runs a few thousand times before it starts a trace, by when it has lost about
// as much time as the trace takes to make. Sampling adds a tenth to that.
constexpr u64 kIntervalInstructions = 30'000;
constexpr u32 kBurstBasicBlocks = 64;
constexpr u8 kHotSamples = 8;
// A burst ends early among traces. After each that found nothing else the interval grows by an
// eighth of the above, up to sixteen times it.
constexpr u32 kBurstOthers = 6;
constexpr u32 kIdleBurstsMax = 120;

bool is_profiled(const Block& block) { return !block.is_trace() && !block.self_checking; }

// Boyer and Moore's majority vote.
void vote(Profile& profile, u64 successor) {
  if (profile.samples == UINT8_MAX) {
    profile.samples /= 2;
    profile.lead /= 2;
  }
  ++profile.samples;
  if (profile.lead == 0) profile.favourite = successor;
  profile.lead += profile.favourite == successor ? 1 : -1;
}

// A trace can be left without a charge, so `seen` need not be what came next.
u64 successor_of(const Block& block, const Block& seen) {
  const u64 fall_through = block.segments[0].end();
  if (block.ending != Kind::kBranch || seen.start == block.branch_target ||
      seen.start == fall_through) {
    return seen.start;
  }
  const Entry* taken = block.unit->find(Flavour::kFast, block.branch_target);
  return taken != nullptr && taken->block->is_trace() ? block.branch_target : fall_through;
}

// Other blocks will be in the trace of the block before them. Every cycle has such a start.
bool may_start_trace(const Block& block, const Block& previous) {
  return !is_profiled(previous) || previous.unit != block.unit || previous.ending > Kind::kCall ||
         previous.ending == Kind::kRep || previous.ending == Kind::kLoopBranch ||
         (block.start <= previous.start && previous.ending != Kind::kCall) ||
         block.profile.heat >= 3 * kHotSamples;
}

}  // namespace

const Block* Sampler::observe(Block& block, u64 clock) {
  if (clock < next_burst_) return nullptr;
  Block* previous = std::exchange(previous_, &block);
  if (previous != nullptr && is_profiled(*previous))
    vote(previous->profile, successor_of(*previous, block));

  if (!is_profiled(block)) {
    if (++others_seen_ >= kBurstOthers) end_burst(clock);
    return nullptr;
  }
  if (++basic_blocks_seen_ >= kBurstBasicBlocks) end_burst(clock);
  if (block.profile.heat < UINT8_MAX) ++block.profile.heat;
  const bool is_hot =
      block.profile.heat > kHotSamples && previous != nullptr && may_start_trace(block, *previous);
  return is_hot ? previous : nullptr;
}

void Sampler::end_burst(u64 clock) {
  idle_bursts_ = basic_blocks_seen_ == 0 ? std::min(idle_bursts_ + 1, kIdleBurstsMax) : 0;
  const u64 interval = kIntervalInstructions * (8 + idle_bursts_) / 8;
  // Irregular, so as not to keep step with a loop.
  next_burst_ = clock + interval / 2 + mix(0, clock) % interval;
  basic_blocks_seen_ = others_seen_ = 0;
  previous_ = nullptr;
}

}  // namespace norn::translator
