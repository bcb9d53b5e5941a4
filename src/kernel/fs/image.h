#pragma once

#include "kernel/fs/inode.h"

namespace norn::kernel {

// It follows from the path, so that a listing needs to remember nothing.
u64 image_inode_number(std::string_view image_path);

// A writable inode that starts as the file of the image at that path.
Result<InodePtr> load_image_inode(FileSystem& file_system, std::string image_path);

}  // namespace norn::kernel
