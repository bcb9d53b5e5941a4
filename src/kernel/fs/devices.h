#pragma once

#include "kernel/fs/file.h"
#include "kernel/fs/io_buffer.h"

namespace norn::kernel {

// Adds the usual nodes and links to an empty /dev.
void populate_devices(const DentryPtr& directory);

// ENXIO for a number that no driver has.
Result<FilePtr> open_character_device(Task& task, u64 device, const Path& path, int flags);

// Fills all of `out` with the task's entropy, or with zeros.
Result<size_t> fill_buffer(Task& task, IoBuffer& out, bool random);

}  // namespace norn::kernel
