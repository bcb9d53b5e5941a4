#pragma once

#include <list>
#include <vector>

#include "kernel/task/task.h"
#include "timeline/timeline.h"

namespace norn::kernel {

// The holds that are armed or have threads waiting.
class Holds : Pinned {
 public:
  explicit Holds(Kernel& kernel) : kernel_(kernel) {}

  void add(const timeline::Hold& hold);
  // The task stands at an armed location. Returns once it may execute the instruction there.
  void arrive(Task& task);

  // For the search: the most threads that one hold has gathered.
  u32 most_gathered = 0;

 private:
  struct Active {
    Active(Holds& holds, const timeline::Hold& rule);

    timeline::Hold rule;
    std::vector<Task*> waiting;
    Timer limit;
  };

  void wait_in(Active& hold, Task& task);
  void release(Active& hold);
  void arm();

  Kernel& kernel_;
  std::list<Active> active_;
};

}  // namespace norn::kernel
