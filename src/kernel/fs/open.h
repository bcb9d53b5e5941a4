#pragma once

#include "kernel/fs/resolve.h"

namespace norn::kernel {

struct OpenRequest {
  int flags = 0;
  u32 mode = 0;
  u64 restrictions = 0;  // openat2's RESOLVE_ flags.
};

// It may sleep, as for a named pipe.
Result<FilePtr> open_file(Task& task, Fd directory, std::string_view text, OpenRequest request);

// A file that lives in memory and has no name in any directory.
Result<FilePtr> create_memory_file(Task& task, std::string_view label, bool allow_sealing);

}  // namespace norn::kernel
