#pragma once

#include "translator/block.h"

namespace norn::translator {

// Finds hot paths with no instrumentation. Now and then the counters are given nothing for a
// while, so that every basic block fails its charge and is seen, in order.
class Sampler {
 public:
  // How much each counter may be given, at this time by the cache's clock.
  u64 share_max(u64 clock) const { return clock < next_burst_ ? next_burst_ - clock : 0; }

  // A charge failed in `block`. Returns the block before it, if a trace should now start at it.
  const Block* observe(Block& block, u64 clock);
  // The next block to be seen may not follow the last.
  void lose_track() { previous_ = nullptr; }

 private:
  void end_burst(u64 clock);

  u64 next_burst_ = 0;
  u32 idle_bursts_ = 0;
  u32 basic_blocks_seen_ = 0;
  u32 others_seen_ = 0;
  Block* previous_ = nullptr;
};

}  // namespace norn::translator
