#pragma once

#include <sys/stat.h>

#include "kernel/abi/types.h"

namespace norn::kernel {

class Task;

// The inode of a pipe or socket, which is in no directory.
struct PseudoInode {
  // A new one, owned by `creator`.
  static PseudoInode create(Task& creator);

  // `mode` is that of a pipe or of a socket.
  struct stat stat(mode_t mode) const;

  u64 number = 0;
  Uid uid = 0;
  Gid gid = 0;
  Nanos created = 0;  // On the wall clock.
};

}  // namespace norn::kernel
