#pragma once

#include <memory>
#include <string>

#include "kernel/mm/blob.h"

namespace norn::kernel {

// What a mapping shows. Pieces of a split mapping, and a forked child's copies, share one.
struct Backing {
  std::shared_ptr<Blob> blob;  // Null for private zeros.
  bool may_write = true;       // For a shared mapping: whether it can ever have PROT_WRITE.
  // For /proc/PID/maps.
  std::string name;
  u64 device = 0;
  u64 inode = 0;
  // Kept alive while mapped: the open file, or a System V attachment.
  std::shared_ptr<void> owner;
};

// One line of /proc/PID/maps.
struct Mapping {
  enum Flag : u8 {
    kNoReserve = 1,
    kDontFork = 2,
    kWipeOnFork = 4,
    kStack = 8,  // The first thread's.
    kHeap = 16,  // brk's.
  };

  Range range;
  int protection = 0;
  bool shared = false;
  u8 flags = 0;
  u64 offset = 0;
  std::shared_ptr<const Backing> backing;  // Null for anonymous private memory.
};

}  // namespace norn::kernel
