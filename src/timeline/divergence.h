#pragma once

#include <optional>
#include <string>

#include "timeline/outcome.h"

namespace norn::timeline {

// How a second run of a timeline differed from the first, if it did. Stacks are not compared: a
// search does not unwind them, and their symbols depend on the host's libraries.
std::optional<std::string> find_divergence(const Outcome& first, const Outcome& second);

}  // namespace norn::timeline
