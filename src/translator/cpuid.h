#pragma once

#include "base/types.h"

namespace norn::translator {

struct CpuidResult {
  u32 eax = 0;
  u32 ebx = 0;
  u32 ecx = 0;
  u32 edx = 0;
};

// The simulated CPU: a Haswell-like core, alone in its package, the same on every host.
CpuidResult cpuid(u32 leaf, u32 subleaf);

}  // namespace norn::translator
