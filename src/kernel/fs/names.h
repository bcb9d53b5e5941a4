#pragma once

#include "kernel/fs/resolve.h"

// Creating, removing and moving names, with Linux's checks in Linux's order.
namespace norn::kernel {

struct NodeRecipe {
  u32 mode = 0;  // With the type, and before the umask.
  u64 device = 0;
  std::string_view link_target;
};

// An inode such as the task would create in `directory`, not yet named.
Result<InodePtr> make_inode(Task& task, const Inode& directory, const NodeRecipe& recipe);
Status check_may_create(const Task& task, const Path& directory);

Result<Path> create_node(Task& task, const Parent& parent, const NodeRecipe& recipe);
Status create_hard_link(Task& task, const Path& source, const Parent& parent);
Status remove_file(Task& task, const Parent& parent);
Status remove_directory(Task& task, const Parent& parent);
// `flags` are those of renameat2.
Status rename_node(Task& task, const Parent& from, const Parent& to, u32 flags);

}  // namespace norn::kernel
