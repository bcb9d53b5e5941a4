#pragma once

#include <sys/mman.h>
#include <sys/types.h>

#include <span>

#include "base/types.h"

namespace norn::machine {

template <class T = u8>
T* pointer_to(u64 address) {
  return reinterpret_cast<T*>(address);
}
inline u64 address_of(const void* pointer) { return reinterpret_cast<u64>(pointer); }

// Zeros that every host process of this worker will see at the same address. Call it before the
// first of them is spawned. Only the pages touched cost memory.
std::span<u8> map_shared(u64 size, int protection = PROT_READ | PROT_WRITE, int fd = -1);

// The anonymous memory that a host process has resident.
u64 resident_anonymous_bytes(pid_t pid);

// Ends the worker with an explanation if the host is about to run out of memory. Call it each time
// that `kMemoryCheckBytes` more may have been used.
void require_host_memory();
constexpr u64 kMemoryCheckBytes = 128 * kMiB;

}  // namespace norn::machine
