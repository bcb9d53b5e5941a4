#pragma once

#include <memory>
#include <string>

#include "base/types.h"

namespace norn::kernel {

class Inode;
struct Dentry;
struct Mount;

using DentryPtr = std::shared_ptr<Dentry>;
using InodePtr = std::shared_ptr<Inode>;

// One name of an inode. A rename moves this very object, so open files follow their names.
struct Dentry : Pinned {
  Dentry(DentryPtr parent, std::string_view name, InodePtr inode)
      : parent(std::move(parent)), inode(std::move(inode)), name(name) {}
  ~Dentry();

  // Whether it is `ancestor`, or lies below it.
  bool is_within(const Dentry& ancestor) const;

  DentryPtr parent;  // Null for the root of a file system, and for what is in no tree.
  const InodePtr inode;
  std::string name;
  u32 mounts = 0;  // How many mounts cover it, in all containers.
  bool deleted = false;
  bool from_image = false;  // It is still where the image has it.
};

// A place in a container's tree.
struct Path {
  Mount* mount = nullptr;
  DentryPtr dentry;

  explicit operator bool() const { return mount != nullptr; }
  bool operator==(const Path&) const = default;
  Inode& inode() const { return *dentry->inode; }
};

// The text of `path` as seen from `root`, or from the top of its tree if it is not below `root`.
std::string path_text(const Path& path, const Path& root);
// The same, as /proc shows it: with a mark if the name is gone.
std::string link_text(const Path& path, const Path& root);
bool is_reachable(const Path& path, const Path& root);

}  // namespace norn::kernel
