#include "kernel/fs/path.h"

#include <ranges>
#include <vector>

#include "kernel/fs/mount.h"

namespace norn::kernel {
namespace {

// Visits each name from `path` upwards. Returns whether that led to `root`.
template <class Visit>
bool climb(const Path& path, const Path& root, Visit visit) {
  const Mount* mount = path.mount;
  const Dentry* dentry = path.dentry.get();
  while (mount != root.mount || dentry != root.dentry.get()) {
    if (dentry == mount->root.get() && mount->point) {
      dentry = mount->point.dentry.get();
      mount = mount->point.mount;
    } else if (dentry != mount->root.get() && dentry->parent) {
      visit(dentry->name);
      dentry = dentry->parent.get();
    } else {
      return false;
    }
  }
  return true;
}

}  // namespace

// A chain of removed directories can be longer than a stack is deep.
Dentry::~Dentry() {
  while (parent && parent.use_count() == 1) parent = DentryPtr(std::move(parent->parent));
}

bool Dentry::is_within(const Dentry& ancestor) const {
  for (const Dentry* dentry = this; dentry != nullptr; dentry = dentry->parent.get()) {
    if (dentry == &ancestor) return true;
  }
  return false;
}

std::string path_text(const Path& path, const Path& root) {
  if (!path.dentry->parent && !path.dentry->name.empty()) return path.dentry->name;
  std::vector<std::string_view> names;
  climb(path, root, [&](std::string_view name) { names.push_back(name); });
  std::string text;
  for (const std::string_view name : std::views::reverse(names)) text.append("/").append(name);
  return text.empty() ? "/" : text;
}

std::string link_text(const Path& path, const Path& root) {
  return path_text(path, root) + (path.dentry->deleted ? " (deleted)" : "");
}

bool is_reachable(const Path& path, const Path& root) {
  return climb(path, root, [](std::string_view) {});
}

}  // namespace norn::kernel
