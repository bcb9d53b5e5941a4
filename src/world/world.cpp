#include "world/world.h"

#include <sys/wait.h>

#include "kernel/sched/scheduler.h"
#include "kernel/task/identity.h"
#include "kernel/task/spawn.h"

namespace norn::world {

using End = timeline::Outcome::End;

// Two centuries. Much beyond that, the wall clock would overflow.
constexpr Nanos kLongestTimeline = 200 * 365 * 86'400L * kSecond;

World::World(const Surroundings& surroundings, const timeline::Setup& setup, u64 seed)
    : kernel(surroundings.machine, surroundings.sink, {setup.cpus, setup.memory_bytes}, seed) {
  kernel.scheduler->time_limit = std::min(setup.until, kLongestTimeline);
  kernel::spawn(kernel, kernel.add_container("main", surroundings.image),
                {.arguments = setup.arguments,
                 .environment = setup.environment,
                 .directory = setup.directory,
                 .credentials = kernel::make_credentials(setup.uid, setup.gid, setup.groups),
                 .standard_streams = open_standard_streams(kernel, surroundings.console, setup),
                 .on_start_failure =
                     [this](Errno error) {
                       end({End::kNotStarted, static_cast<int>(error)});
                     },
                 .on_exit =
                     [this](int status) {
                       end(WIFEXITED(status) ? Ending{End::kExited, WEXITSTATUS(status)}
                                             : Ending{End::kKilled, WTERMSIG(status)});
                     }});
}

void World::end(Ending how) {
  if (!ending) ending = how;
  kernel.scheduler->request_halt();
}

}  // namespace norn::world
