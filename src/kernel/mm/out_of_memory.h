#pragma once

#include "kernel/kernel.h"

namespace norn::kernel {

// What to report as in use. These follow from the mappings alone, and the total leaves some free.
u64 resident_bytes(const Container& container);
u64 used_memory_bytes(const Kernel& kernel);

void kill_if_out_of_memory(Kernel& kernel);

// Plays the OOM killer, at moments that depend on state alone. Returns how many instructions may
// run before the next call.
inline u64 enforce_memory_limit(Kernel& kernel) {
  // A loop that touches one byte of each page gains up to 2 GiB in this many instructions.
  constexpr u64 kCheckInstructions = 2'000'000;
  if (kernel.data_bytes <= kernel.hardware.memory_bytes) return UINT64_MAX;
  if (kernel.instructions >= kernel.next_memory_check) {
    kernel.next_memory_check = kernel.instructions + kCheckInstructions;
    kill_if_out_of_memory(kernel);
  }
  return kernel.next_memory_check - kernel.instructions;
}

}  // namespace norn::kernel
