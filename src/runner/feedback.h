#pragma once

#include <vector>

#include "timeline/timeline.h"

namespace norn::runner {

// An instruction at which the order of threads may matter: one that touches memory that several
// threads use and some thread writes, or that makes a system call.
struct Site {
  Location location;
  timeline::Moment first_reached = 0;  // At or before the first arrival.
  u64 arrivals = 0;
  u32 rivals = 0;  // About how many threads touch the same memory, or make the call.
  bool is_call = false;
  bool is_atomic = false;
  bool is_splittable = false;  // An unlocked read-modify-write.
};

// What a run tells the search. It may depend on what the worker ran before.
struct Feedback {
  u64 effort = 0;  // Instructions run since the snapshot, and calls at their like cost.
  u64 new_edges = 0;
  timeline::Moment last_new_edge = 0;
  timeline::Moment first_rivalry = timeline::kEndOfTime;  // When a second thread first existed.
  u32 most_gathered = 0;                                  // By any one hold.
  std::vector<Site> sites;
};

}  // namespace norn::runner
