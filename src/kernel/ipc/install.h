#pragma once

#include <array>

#include "kernel/fs/file.h"

namespace norn::kernel {

// Gives two files descriptors and stores those at `out`, or leaves the table as it was.
Status install_pair(Task& task, std::array<FilePtr, 2> files, bool close_on_exec,
                    GuestPtr<std::array<Fd, 2>> out);

}  // namespace norn::kernel
