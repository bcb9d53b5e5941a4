#include "cli/host_check.h"

#include <asm/hwcap2.h>
#include <sys/auxv.h>
#include <sys/platform/x86.h>

#include <string>
#include <utility>

#include "base/error.h"

namespace norn::cli {

void require_capable_host() {
  // glibc's view includes the operating system's support, and GLIBC_TUNABLES can narrow it.
  const std::pair<const char*, bool> features[] = {
      {"CMPXCHG16B", CPU_FEATURE_ACTIVE(CMPXCHG16B)},
      {"POPCNT", CPU_FEATURE_ACTIVE(POPCNT)},
      {"SSE4.2", CPU_FEATURE_ACTIVE(SSE4_2)},
      {"AVX", CPU_FEATURE_ACTIVE(AVX)},
      {"AVX2", CPU_FEATURE_ACTIVE(AVX2)},
      {"BMI1", CPU_FEATURE_ACTIVE(BMI1)},
      {"BMI2", CPU_FEATURE_ACTIVE(BMI2)},
      {"F16C", CPU_FEATURE_ACTIVE(F16C)},
      {"FMA", CPU_FEATURE_ACTIVE(FMA)},
      {"LZCNT", CPU_FEATURE_ACTIVE(LZCNT)},
      {"MOVBE", CPU_FEATURE_ACTIVE(MOVBE)},
      {"XSAVE", CPU_FEATURE_ACTIVE(XSAVE)},
  };
  std::string missing;
  for (const auto& [name, present] : features) {
    if (!present) missing += std::string(missing.empty() ? "" : ", ") + name;
  }
  if (!missing.empty()) {
    throw UserError("this machine's processor is not x86-64-v3, which norn needs: it lacks " +
                    missing);
  }
  if ((getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE) == 0) {
    throw UserError("this machine does not allow the FSGSBASE instructions: norn needs Linux 5.9+");
  }
}

}  // namespace norn::cli
