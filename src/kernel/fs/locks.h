#pragma once

#include "kernel/fs/file.h"

// Advisory locks. Those of flock(2) and those on ranges do not see each other.
namespace norn::kernel {

// A task asleep in F_SETLKW, for finding deadlocks.
struct LockWait {
  const void* owner = nullptr;
  const void* blocker = nullptr;
};

Status lock_whole_file(Task& task, File& file, int operation);
// F_GETLK, F_SETLK, F_SETLKW and their F_OFD_ forms.
Status control_range_lock(Task& task, Fd fd, int command, GuestPtr<struct flock> argument);
// `owner` is an open file, or a descriptor table that has closed one of its descriptors for
// `inode`.
void release_locks(Inode& inode, const void* owner);

}  // namespace norn::kernel
