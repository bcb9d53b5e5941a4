#pragma once

#include <atomic>
#include <optional>
#include <vector>

#include "base/host_io.h"
#include "results/tally.h"
#include "search/search.h"
#include "search/shortlist.h"

// What a coordinator and a searching worker exchange.
namespace norn::search {

// What workers consult before every timeline, and therefore find in shared memory.
struct Board {
  std::atomic<u64> timelines_left;
  std::atomic<bool> closed;     // Start no more timelines.
  std::atomic<bool> cancelled;  // Give up the running ones too.
};

// A mapping of a Board.
class SharedBoard : Pinned {
 public:
  SharedBoard();
  explicit SharedBoard(HostFd memory);
  ~SharedBoard();

  int fd() const { return memory_.get(); }
  Board* operator->() const { return board_; }

 private:
  HostFd memory_;
  Board* board_;
};

// The board is the job's attached descriptor. Worker 0's first timeline is not drawn from it, so
// that the timeline free of faults always runs.
struct SearchTask {
  SearchOptions options;
  bool stop_on_failure = false;
  results::PerProperty<bool> ignored;
};

// What has happened since the worker's last report.
struct SearchReport {
  results::Tally tally;
  u64 edges_covered = 0;
  std::optional<Finding> failure;  // One that the coordinator may want to keep.
  std::optional<bool> fails_without_faults;
  int start_error = 0;  // The errno, if the command cannot be started.
  bool last = false;
};

}  // namespace norn::search
