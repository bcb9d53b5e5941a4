#include "runner/core_claim.h"

#include <fmt/core.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>

namespace norn::runner {
namespace {

// With more workers than this on every core, their placement no longer matters.
constexpr int kSeatsPerCore = 16;

// An abstract socket's name has one holder, needs no file and is freed however its holder ends.
// Nothing listens on it.
bool take_seat(int token, int core, int seat) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::string name = fmt::format("norn/core/{}/{}", core, seat);
  const size_t length = offsetof(sockaddr_un, sun_path) + 1 + name.size();
  name.copy(address.sun_path + 1, name.size());
  return bind(token, reinterpret_cast<const sockaddr*>(&address), length) == 0;
}

}  // namespace

std::vector<int> allowed_cores() {
  cpu_set_t set;
  must(sched_getaffinity(0, sizeof set, &set), "sched_getaffinity");
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &set)) cores.push_back(core);
  }
  return cores;
}

CoreClaim::CoreClaim() : token_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  std::vector<int> cores = allowed_cores();
  std::ranges::rotate(cores, std::ranges::find(cores, sched_getcpu()));
  core_ = cores.front();
  for (int seat = 0; seat < kSeatsPerCore; ++seat) {
    for (const int core : cores) {
      if (!take_seat(token_.get(), core, seat)) continue;
      core_ = core;
      return;
    }
  }
}

void CoreClaim::pin() const {
  cpu_set_t set;
  CPU_ZERO(&set);
  CPU_SET(core_, &set);
  // A worker that is not pinned is only slower.
  sched_setaffinity(0, sizeof set, &set);
}

}  // namespace norn::runner
