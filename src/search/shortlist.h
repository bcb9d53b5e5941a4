#pragma once

#include "results/selection.h"

namespace norn::search {

struct Finding {
  timeline::Timeline timeline;
  timeline::Outcome outcome;
  bool took_new_branch = false;
};

// Picks the failures that are worth a cold replay. A search does not unwind stacks, so there every
// failed assertion looks alike. But another assertion fails by a branch never taken before, and the
// replay then shows whether its stack is new.
class Shortlist {
 public:
  bool take(const timeline::Outcome& outcome, bool took_new_branch) {
    bool selected = false;
    for (const results::Property property : results::kProperties) {
      selected |= selection_.take(property, outcome);
    }
    if (selected) return true;
    return took_new_branch && results::fails_any(outcome) && ++guesses_ <= kGuessesMax;
  }

 private:
  // A command that always fails takes new branches all the time.
  static constexpr u64 kGuessesMax = 32;

  results::Selection selection_;
  u64 guesses_ = 0;
};

}  // namespace norn::search
