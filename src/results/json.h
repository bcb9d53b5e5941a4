#pragma once

#include <optional>
#include <string>

#include "results/summary.h"

namespace norn::results {

// The text of results.json.
std::string results_json(const Summary& summary);

// The text of a --stats file.
std::string stats_json(const timeline::Outcome& outcome, double wall_seconds,
                       std::optional<u64> edges_covered);

}  // namespace norn::results
