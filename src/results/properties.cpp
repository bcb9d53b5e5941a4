#include "results/properties.h"

#include <algorithm>

namespace norn::results {
namespace {

using End = timeline::Outcome::End;

constexpr PerProperty<PropertyInfo> kInfo{{{
    {"No unexpected crashes", "Correctness", "no-unexpected-crashes"},
    {"Commands finish", "Test templates", "commands-finish"},
    {"Commands finish with zero exit code", "Test templates",
     "commands-finish-with-zero-exit-code"},
}}};

Verdict holds_if(bool condition) { return condition ? Verdict::kHolds : Verdict::kFails; }

bool command_ended(const timeline::Outcome& outcome) {
  return outcome.end == End::kExited || outcome.end == End::kKilled;
}

bool command_crashed(const timeline::Outcome& outcome) {
  return outcome.end == End::kKilled &&
         std::ranges::count(outcome.crashes, outcome.status, &timeline::Crash::signal) != 0;
}

}  // namespace

const PropertyInfo& info(Property property) { return kInfo[property]; }

bool is_finished(const timeline::Outcome& outcome) {
  return command_ended(outcome) || outcome.end == End::kDeadlock || outcome.end == End::kTimeLimit;
}

Verdict judge(Property property, const timeline::Outcome& outcome) {
  if (!is_finished(outcome)) return Verdict::kNone;
  switch (property) {
    case Property::kNoCrashes:
      return holds_if(outcome.crashes.empty());
    case Property::kCommandsFinish:
      return holds_if(command_ended(outcome));
    case Property::kZeroExitCode:
      if (!command_ended(outcome) || command_crashed(outcome)) return Verdict::kNone;
      return holds_if(outcome.end == End::kExited && outcome.status == 0);
  }
  return Verdict::kNone;
}

bool fails_any(const timeline::Outcome& outcome, const PerProperty<bool>& ignored) {
  return std::ranges::any_of(kProperties, [&](Property property) {
    return !ignored[property] && judge(property, outcome) == Verdict::kFails;
  });
}

}  // namespace norn::results
