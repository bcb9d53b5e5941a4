#include "search/host_share.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "runner/core_claim.h"

namespace norn::search {
namespace {

// In the unified hierarchy. Empty if there is none.
std::string own_control_group() {
  constexpr std::string_view kUnified = "0::";
  std::ifstream lines("/proc/self/cgroup");
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(kUnified)) return line.substr(kUnified.size());
  }
  return "";
}

}  // namespace

HostShare within_control_group(HostShare share, const std::string& root, std::string group) {
  while (true) {
    // Where there is no limit, the file is absent or says "max".
    u64 quota = 0;
    u64 period = 0;
    if (std::ifstream(root + group + "/cpu.max") >> quota >> period && period > 0) {
      share.cores = std::clamp<u64>((quota + period - 1) / period, 1, share.cores);
    }
    if (u64 bytes = 0; std::ifstream(root + group + "/memory.max") >> bytes) {
      share.memory_bytes = std::min(share.memory_bytes, bytes);
    }
    const size_t slash = group.rfind('/');
    if (slash == std::string::npos) return share;
    group.resize(slash);
  }
}

HostShare host_share() {
  const HostShare machine{static_cast<u32>(runner::allowed_cores().size()),
                          sysconf(_SC_PHYS_PAGES) * kPageSize};
  return within_control_group(machine, "/sys/fs/cgroup", own_control_group());
}

}  // namespace norn::search
