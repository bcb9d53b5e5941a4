#pragma once

#include <sys/stat.h>

#include "kernel/abi/types.h"

namespace norn::kernel {

class Task;

// The inode of a pipe, socket or message queue, which is in no directory.
struct PseudoInode {
  // A new one, owned by `creator`.
  static PseudoInode create(Task& creator);

  struct stat stat(mode_t mode) const;

  u64 number = 0;
  Uid uid = 0;
  Gid gid = 0;
  Nanos created = 0;  // On the wall clock.
};

}  // namespace norn::kernel
