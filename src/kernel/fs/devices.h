#pragma once

#include "kernel/fs/file.h"

namespace norn::kernel {

// Adds the usual nodes and links to an empty /dev.
void populate_devices(const DentryPtr& directory);

// ENXIO for a number that no driver has.
Result<FilePtr> open_character_device(Task& task, u64 device, const Path& path, int flags);

}  // namespace norn::kernel
