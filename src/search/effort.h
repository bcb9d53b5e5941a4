#pragma once

#include <algorithm>
#include <array>

#include "base/types.h"

namespace norn::search {

enum class Tactic : u8 {
  kNewDraws,    // Reseed, at times with much shorter turns.
  kPriorities,  // A priority schedule with a few demotions.
  kHold,        // Stall or gather threads at one site.
  kProfile,     // New draws, while looking for sites.
  kRetry,       // The interventions of a failure, under new draws from before they act.
};
constexpr size_t kTactics = 5;

// Shares effort among the tactics, with more for those that have lately paid.
class EffortLedger {
 public:
  // Of those that `allowed` accepts, the one that has had least for its share.
  template <class Allowed>
  Tactic next(Allowed allowed) {
    size_t best = 0;
    for (size_t i = 1; i < kTactics; ++i) {
      if (allowed(static_cast<Tactic>(i)) && accounts_[i].due < accounts_[best].due) best = i;
    }
    // A tactic saves up no claim while it cannot be used.
    for (Account& account : accounts_) account.due = std::max(account.due, accounts_[best].due);
    return static_cast<Tactic>(best);
  }

  void record(Tactic tactic, u64 effort, bool paid) {
    Account& account = accounts_[static_cast<size_t>(tactic)];
    account.yield += ((paid ? 1 : 0) - account.yield) * kRecency;
    account.due +=
        static_cast<double>(effort) / (account.share * (1 + kYieldBonus * account.yield));
  }

 private:
  // The yield is an average over about the last 16 tries, and a tactic that always pays gets four
  // times its share.
  static constexpr double kRecency = 1.0 / 16;
  static constexpr double kYieldBonus = 3;

  struct Account {
    double share;
    double due = 0;
    double yield = 0;
  };
  // Holds are aimed, and have many sites to get through. Profiles are slow for their effort.
  std::array<Account, kTactics> accounts_{{{2}, {2}, {6}, {0.25}, {1}}};
};

}  // namespace norn::search
