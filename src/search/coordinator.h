#pragma once

#include <stdexcept>

#include "results/run_folder.h"

namespace norn::setup {
class HostImage;
}

namespace norn::search {

// How much to search this time. A resumed run does this much more.
struct Budget {
  u32 workers = 1;
  u64 memory_bytes = UINT64_MAX;  // For all workers together.
  Nanos duration = kNever;
  u64 timelines = INT64_MAX;
  bool stop_on_failure = false;
};

// Whoever watches a search.
class Audience {
 public:
  virtual ~Audience() = default;
  // Several times a second.
  virtual void progress() = 0;
  virtual void failed_without_faults() = 0;
  virtual void saved(const results::Counterexample& counterexample) = 0;
};

// The command's execve failed.
struct StartFailure : std::runtime_error {
  explicit StartFailure(int error_number)
      : std::runtime_error("the command cannot be started"), error(error_number) {}
  int error;
};

// Runs workers until the budget is spent or a signal asks us to stop. It keeps `state` and the
// folder up to date, also when it throws.
void coordinate(const Budget& budget, const results::RunFolder& folder, results::RunState& state,
                setup::HostImage& image, Audience& audience);

}  // namespace norn::search
