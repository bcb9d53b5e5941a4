#pragma once

#include "kernel/fs/storage.h"
#include "kernel/procfs/node.h"

namespace norn::kernel::procfs {

extern const Node kProcRoot;
extern const Node kSysRoot;
extern const Node kCgroupRoot;

std::shared_ptr<FileSystem> make_file_system(Storage& storage, const FileSystemType& type,
                                             Container& container, const Node& root);
// Makes a subdirectory that is not in a series the same entry at every lookup, as a mount needs.
DentryPtr pin_directory(const DentryPtr& parent, std::string_view name);

}  // namespace norn::kernel::procfs
