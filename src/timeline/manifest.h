#pragma once

#include <map>
#include <string>

#include "base/hash.h"
#include "timeline/host_file.h"

namespace norn::timeline {

struct HashedContent {
  HostContent content;
  Hash128 hash;

  bool operator==(const HashedContent&) const = default;
};

// Every answer that guests were given about the host's files, by path.
struct Manifest {
  template <class T>
  using ByPath = std::map<std::string, T, std::less<>>;

  ByPath<HostStat> stats;
  ByPath<HostListing> listings;
  ByPath<HashedContent> contents;

  bool operator==(const Manifest&) const = default;
};

}  // namespace norn::timeline
