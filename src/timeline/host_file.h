#pragma once

#include <string>
#include <vector>

#include "base/location.h"
#include "base/types.h"

namespace norn::timeline {

// What a guest may learn of one host path, without following a final link. A directory's size
// and time are left at zero, because they change whenever anyone else writes there.
struct HostStat {
  int error = 0;  // ENOENT for a miss.
  u32 mode = 0;   // A regular file, directory or link: other kinds are hidden.
  u32 uid = 0;
  u32 gid = 0;
  u64 size = 0;
  i64 modified_ns = 0;
  std::string link_target;

  bool operator==(const HostStat&) const = default;
};

struct HostListing {
  struct Entry {
    std::string name;
    u8 type = 0;  // DT_REG, DT_DIR or DT_LNK.

    bool operator==(const Entry&) const = default;
  };

  int error = 0;
  std::vector<Entry> entries;  // Sorted by name, without "." and "..".

  bool operator==(const HostListing&) const = default;
};

struct HostContent {
  int error = 0;
  ContentId id = kNoContent;
  u64 size = 0;

  bool operator==(const HostContent&) const = default;
};

}  // namespace norn::timeline
