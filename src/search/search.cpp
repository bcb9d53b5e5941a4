#include "search/search.h"

#include <algorithm>
#include <map>

#include "runner/runner.h"
#include "search/corpus.h"
#include "search/effort.h"
#include "search/hold_sites.h"

namespace norn::search {
namespace {

using namespace timeline;

// Restoring, and setting a run going, take about as long as this many instructions.
constexpr u64 kRunEffort = 200'000;
// One profile covers at most this many instructions: about a second's work.
constexpr u64 kProfileInstructions = 20'000'000;
// A branch that runs this much longer than the first timeline is given up, so that one endless
// loop cannot use up the search. The allowance then doubles, so --until is reached in the end.
constexpr u64 kFirstAllowance = 2'000'000'000;
// With turns much shorter than the run, switching would be all that a timeline did.
constexpr u64 kTurnsMax = 2000;
constexpr u64 kTurnInstructionsMax = 200'000;
constexpr u64 kDemotionsMax = 4;

struct Attempt {
  Timeline timeline;
  Moment at = 0;  // Where it leaves its parent.
  Range profile;
};

// Equal for failures that are probably the same; 0 for none.
u64 failure_signature(const Outcome& outcome) {
  if (!outcome.crashes.empty()) {
    const Crash& crash = outcome.crashes.front();
    return mix(crash.signal, crash.thread.stack.empty() ? 0 : crash.thread.stack.front().offset);
  }
  const bool fine = outcome.end == Outcome::End::kUnfinished ||
                    (outcome.end == Outcome::End::kExited && outcome.status == 0);
  return fine ? 0 : mix(~static_cast<u64>(outcome.end), outcome.status);
}

class Search {
 public:
  Search(runner::Runner& runner, const Setup& setup, const SearchOptions& options,
         Campaign& campaign)
      : runner_(runner),
        campaign_(campaign),
        may_pause_(std::ranges::count(setup.faults, "thread_pause") > 0),
        random_(mix(options.seed, options.worker)) {}

  // Returns false if the search is already over.
  bool begin(u64 seed, bool report) {
    if (report && !campaign_.next()) return false;
    const Attempt first{{seed}};
    const Outcome outcome = run(first, kEndOfTime);
    if (report) campaign_.report(first.timeline, outcome);
    corpus_.add(as_parent(first, outcome));
    return outcome.end != Outcome::End::kUnfinished && outcome.end != Outcome::End::kNotStarted;
  }

  void step() {
    const Tactic tactic = ledger_.next([this](Tactic candidate) { return is_possible(candidate); });
    const Attempt attempt = plan(tactic);
    const Outcome outcome = run(attempt, corpus_.root().length + allowance_);
    campaign_.report(attempt.timeline, outcome);
    if (outcome.end == Outcome::End::kUnfinished)
      allowance_ = std::min(allowance_ * 2, kEndOfTime / 4);
    const bool paid = learn(attempt, outcome);
    ledger_.record(tactic, runner_.feedback().effort + kRunEffort, paid);
  }

  // Runs what other workers found new, which makes it this worker's too.
  void catch_up() {
    for (Timeline& timeline : campaign_.take_shared()) {
      const Attempt attempt{std::move(timeline)};
      const Outcome outcome = run(attempt, corpus_.root().length + allowance_);
      if (is_new(outcome)) corpus_.add(as_parent(attempt, outcome));
    }
  }

 private:
  bool is_possible(Tactic tactic) const {
    switch (tactic) {
      case Tactic::kNewDraws:
        return true;
      case Tactic::kPriorities:
        return has_seen_rivals_;
      case Tactic::kHold:
        return !sites_.empty();
      case Tactic::kProfile:
        return has_seen_rivals_ && may_pause_;
      case Tactic::kRetry:
        return !failures_.empty();
    }
    return false;
  }

  Attempt plan(Tactic tactic) {
    switch (tactic) {
      case Tactic::kPriorities:
        return plan_priorities(corpus_.draw(random_));
      case Tactic::kHold: {
        HoldSites::Trial trial = sites_.next_trial(random_);
        return {std::move(trial.timeline), trial.at};
      }
      case Tactic::kProfile:
        return plan_profile(profiled_ ? corpus_.draw(random_) : corpus_.root());
      case Tactic::kRetry:
        return plan_retry();
      default:
        return plan_new_draws(corpus_.draw(random_));
    }
  }

  Attempt plan_new_draws(const Parent& parent) {
    const Moment at = parent.draw_branch_point(random_, random_.one_in(2));
    Attempt attempt{branch(parent.timeline, at, {Reseed{kAllDraws, random_.next()}}), at};
    if (parent.has_rivals() && !random_.one_in(4)) {
      const u64 shortest =
          std::clamp<u64>((parent.length - at) / kTurnsMax, 8, kTurnInstructionsMax);
      attempt.timeline.interventions.push_back(
          {at, Shuffle{random_.log_between(shortest, kTurnInstructionsMax)}});
    }
    return attempt;
  }

  Attempt plan_priorities(const Parent& parent) {
    const Moment at = parent.draw_branch_point(random_, true);
    Attempt attempt{branch(parent.timeline, at, {Prioritize{random_.next()}}), at};
    auto& interventions = attempt.timeline.interventions;
    for (u64 left = random_.between(0, kDemotionsMax); left > 0; --left) {
      interventions.push_back({random_.between(at, parent.length), Demote{}});
    }
    std::ranges::stable_sort(interventions, {}, &Intervention::at);
    return attempt;
  }

  Attempt plan_profile(const Parent& parent) {
    const bool fits =
        parent.length - std::min(parent.length, parent.first_rivalry) < kProfileInstructions;
    const Moment earliest = parent.has_rivals() ? parent.first_rivalry : 0;
    const Moment from = fits || !profiled_ ? earliest : random_.between(earliest, parent.length);
    const Moment at = parent.branch_point_before(parent.failed ? earliest : from);
    profiled_ = true;
    const Reseed reseed{draw_bit(DrawKind::kSchedule), random_.next()};
    return {branch(parent.timeline, at, {reseed}), at, {from, from + kProfileInstructions}};
  }

  // The new draws begin where the failure left its parent, so nothing is decided yet.
  Attempt plan_retry() {
    Attempt attempt =
        std::next(failures_.begin(), static_cast<i64>(random_.below(failures_.size())))->second;
    auto& interventions = attempt.timeline.interventions;
    const auto first = std::ranges::lower_bound(interventions, attempt.at, {}, &Intervention::at);
    if (auto* reseed = std::get_if<Reseed>(&first->action)) reseed->seed = random_.next();
    if (auto* policy = std::get_if<Prioritize>(&first->action)) policy->seed = random_.next();
    return attempt;
  }

  Outcome run(const Attempt& attempt, Moment cut_off) {
    Outcome outcome =
        runner_.run(attempt.timeline, {.cancelled = [this] { return campaign_.cancelled(); },
                                       .snapshot_at = {&attempt.at, 1},
                                       .cut_off = cut_off,
                                       .profile = attempt.profile,
                                       .unwind = false});
    has_seen_rivals_ |= runner_.feedback().first_rivalry != kEndOfTime;
    return outcome;
  }

  Parent as_parent(const Attempt& attempt, const Outcome& outcome) const {
    const runner::Feedback& feedback = runner_.feedback();
    return {attempt.timeline, outcome.instructions, feedback.first_rivalry,
            feedback.new_edges > 0 ? feedback.last_new_edge : 0, failure_signature(outcome) != 0};
  }

  bool is_new(const Outcome& outcome) const {
    return runner_.feedback().new_edges > 0 && failure_signature(outcome) == 0 &&
           outcome.end != Outcome::End::kUnfinished;
  }

  // Returns whether the attempt paid.
  bool learn(const Attempt& attempt, const Outcome& outcome) {
    const runner::Feedback& feedback = runner_.feedback();
    bool paid = feedback.most_gathered > most_gathered_;
    most_gathered_ = std::max(most_gathered_, feedback.most_gathered);
    if (!feedback.sites.empty())
      paid |= sites_.learn(as_parent(attempt, outcome), feedback.sites) > 0;
    if (const u64 signature = failure_signature(outcome)) {
      paid |= failures_.try_emplace(signature, Attempt{attempt.timeline, attempt.at}).second;
    }
    if (!is_new(outcome)) return paid;
    corpus_.add(as_parent(attempt, outcome));
    campaign_.share(attempt.timeline);
    return true;
  }

  runner::Runner& runner_;
  Campaign& campaign_;
  const bool may_pause_;
  Random random_;
  Corpus corpus_;
  HoldSites sites_;
  EffortLedger ledger_;
  std::map<u64, Attempt> failures_;  // The first of each signature.
  u64 allowance_ = kFirstAllowance;
  u32 most_gathered_ = 0;
  bool has_seen_rivals_ = false;
  bool profiled_ = false;
};

}  // namespace

void search(runner::Runner& runner, const Setup& setup, const SearchOptions& options,
            Campaign& campaign) {
  Search search(runner, setup, options, campaign);
  if (!search.begin(options.seed, options.worker == 0)) return;
  while (campaign.next()) {
    search.step();
    search.catch_up();
  }
}

}  // namespace norn::search
