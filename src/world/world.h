#pragma once

#include <optional>

#include "kernel/kernel.h"
#include "timeline/outcome.h"
#include "timeline/setup.h"
#include "world/console.h"

namespace norn::world {

// A kernel with a setup's containers and commands started in it. All of it is state.
class World : Pinned {
 public:
  struct Surroundings {
    machine::Machine& machine;
    kernel::EventSink& sink;
    kernel::FileSource& image;
    Console& console;
  };
  struct Ending {
    timeline::Outcome::End how;
    int status;
  };

  World(const Surroundings& surroundings, const timeline::Setup& setup, u64 seed);

  kernel::Kernel kernel;
  std::optional<Ending> ending;  // Set when the command ends.
  std::vector<timeline::Crash> crashes;

 private:
  void end(Ending how);
};

}  // namespace norn::world
