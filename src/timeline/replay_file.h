#pragma once

#include <string>

#include "timeline/manifest.h"
#include "timeline/outcome.h"
#include "timeline/setup.h"

namespace norn::timeline {

// What the setup of a replay, like that of a command line, must keep to.
constexpr u32 kCpusMax = 64;
constexpr u64 kMemoryBytesMin = kMiB;
constexpr u64 kMemoryBytesMax = 64 * 1024 * kGiB;

// The maker of this machine's processor, such as "AuthenticAMD".
std::string host_cpu_vendor();

// What a .norn file holds.
struct Replay {
  Setup setup;
  Timeline timeline;
  Outcome outcome;
  Manifest manifest;
  std::string input;  // The standard input that was consumed.
  std::string cpu_vendor = host_cpu_vendor();

  bool operator==(const Replay&) const = default;
};

// These throw UserError.
void save_replay(const std::string& path, const Replay& replay);
Replay load_replay(const std::string& path);

}  // namespace norn::timeline
