#include "timeline/divergence.h"

#include <fmt/core.h>

namespace norn::timeline {
namespace {

Outcome without_stacks(Outcome outcome) {
  for (Crash& crash : outcome.crashes) crash.thread.stack.clear();
  for (ThreadReport& thread : outcome.threads) thread.stack.clear();
  return outcome;
}

std::optional<std::string> find_difference(const Outcome& first, const Outcome& second) {
  if (first == second) return std::nullopt;
  if (second.end == Outcome::End::kDiverged) {
    return fmt::format("the digest was wrong by instruction {} of {}", second.instructions,
                       first.instructions);
  }
  if (first.digest != second.digest || first.instructions != second.instructions) {
    return fmt::format("it ended with digest {:016x} after {} instructions, not {:016x} after {}",
                       second.digest, second.instructions, first.digest, first.instructions);
  }
  const std::pair<bool, const char*> parts[] = {
      {first.checkpoints == second.checkpoints, "checkpoints"},
      {first.crashes == second.crashes, "crashes"},
      {first.threads == second.threads, "threads"},
      {first.unsupported == second.unsupported, "unsupported calls"},
  };
  for (const auto& [same, name] : parts) {
    if (!same) return fmt::format("it ended with the same digest but other {}", name);
  }
  return "it ended with the same digest but another status, time or count of calls";
}

}  // namespace

std::optional<std::string> find_divergence(const Outcome& first, const Outcome& second) {
  return find_difference(without_stacks(first), without_stacks(second));
}

}  // namespace norn::timeline
