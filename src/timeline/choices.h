#pragma once

#include <array>

#include "base/random.h"
#include "timeline/timeline.h"

namespace norn::timeline {

// The only source of variation in a simulation.
class Choices {
 public:
  explicit Choices(u64 seed) { reseed({kAllDraws, seed}); }

  void reseed(const Reseed& change) {
    for (u32 kind = 0; kind < seeds_.size(); ++kind) {
      if ((change.kinds >> kind & 1) != 0) seeds_[kind] = mix(change.seed, kind);
    }
  }

  u64 seed(DrawKind kind) const { return seeds_[static_cast<size_t>(kind)]; }

 private:
  std::array<u64, 3> seeds_{};
};

// One actor's draws of one kind. What others draw does not move it.
class DrawStream {
 public:
  DrawStream(const Choices& choices, DrawKind kind, u64 actor)
      : choices_(&choices), kind_(kind), actor_(actor) {}

  // The numbers for one decision.
  Random draw() { return Random(mix(mix(choices_->seed(kind_), actor_), count_++)); }

 private:
  const Choices* choices_;
  DrawKind kind_;
  u64 actor_;
  u64 count_ = 0;
};

}  // namespace norn::timeline
