#include "timeline/replay_file.h"

#include <cpuid.h>

#include <algorithm>

#include "base/codec.h"
#include "timeline/sealed_file.h"

namespace norn::timeline {
namespace {

constexpr FileKind kReplayFile{"\x89norn\r\n\x1a", ".norn file"};

bool is_possible(const Setup& setup) {
  return !setup.arguments.empty() && setup.directory.starts_with('/') && setup.cpus >= 1 &&
         setup.cpus <= kCpusMax && setup.memory_bytes >= kMemoryBytesMin &&
         setup.memory_bytes <= kMemoryBytesMax && setup.until > 0;
}

}  // namespace

std::string host_cpu_vendor() {
  u32 leaves = 0;
  u32 name[3] = {};
  __cpuid(0, leaves, name[0], name[2], name[1]);
  return {reinterpret_cast<const char*>(name), sizeof name};
}

void save_replay(const std::string& path, const Replay& replay) {
  write_sealed(path, kReplayFile, codec::encode(replay));
}

Replay load_replay(const std::string& path) {
  std::optional<Replay> replay = codec::decode<Replay>(read_sealed(path, kReplayFile));
  if (!replay) throw_damaged(path, "its contents cannot be read");
  if (!is_possible(replay->setup)) throw_damaged(path, "its setup is impossible");
  if (!std::ranges::is_sorted(replay->timeline.interventions, {}, &Intervention::at)) {
    throw_damaged(path, "its interventions are out of order");
  }
  return *std::move(replay);
}

}  // namespace norn::timeline
