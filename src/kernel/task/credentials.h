#pragma once

#include <linux/capability.h>

#include <algorithm>
#include <vector>

#include "kernel/abi/types.h"

namespace norn::kernel {

constexpr int kLastCapability = 40;
constexpr u64 kAllCapabilities = (u64{2} << kLastCapability) - 1;

struct Credentials {
  struct Ids {
    u32 real = 0;
    u32 effective = 0;
    u32 saved = 0;
    u32 fs = 0;

    bool has(u32 id) const { return id == real || id == effective || id == saved; }
  };

  Ids uid;
  Ids gid;
  std::vector<Gid> groups;

  u64 effective = 0;
  u64 permitted = 0;
  u64 inheritable = 0;
  u64 ambient = 0;
  u64 bounding = kAllCapabilities;
  u32 secure_bits = 0;
  bool no_new_privileges = false;

  bool can(int capability) const { return (effective >> capability & 1) != 0; }
  bool in_group(Gid group) const {
    return group == gid.fs || std::find(groups.begin(), groups.end(), group) != groups.end();
  }
};

}  // namespace norn::kernel
