// The mounts that a process can reach.

#include <sys/sysmacros.h>

#include "kernel/fs/mount.h"
#include "kernel/procfs/reports.h"
#include "kernel/task/task.h"

namespace norn::kernel::procfs {
namespace {

std::string escaped(std::string_view path) {
  std::string text;
  for (const char character : path) {
    if (std::string_view(" \t\n\\").find(character) == std::string_view::npos) {
      text += character;
    } else {
      append(text, "\\{:03o}", static_cast<int>(character));
    }
  }
  return text;
}

std::string options_of(const Mount& mount) {
  return fmt::format("{}{}{}{},noatime", mount.has(ST_RDONLY) ? "ro" : "rw",
                     mount.has(ST_NOSUID) ? ",nosuid" : "", mount.has(ST_NODEV) ? ",nodev" : "",
                     mount.has(ST_NOEXEC) ? ",noexec" : "");
}

// Where a bind mount's root lies within its file system.
std::string source_path(const Mount& mount) {
  std::string path;
  for (const Dentry* entry = mount.root.get(); entry->parent; entry = entry->parent.get()) {
    path.insert(0, "/" + entry->name);
  }
  return path.empty() ? "/" : escaped(path);
}

template <class Describe>
Text describe_mounts(const Query& query, Describe describe) {
  const Task* task = live_task(query);
  if (task == nullptr) return Errno{EINVAL};
  const FsContext& context = task->fs();
  std::string text;
  for (const auto& mount : context.mounts->mounts()) {
    if (!is_reachable(mount->top(), context.root)) continue;
    text += describe(*mount, escaped(path_text(mount->top(), context.root)));
  }
  return text;
}

}  // namespace

Text process_mounts(const Query& query) {
  return describe_mounts(query, [](const Mount& mount, const std::string& point) {
    return fmt::format("{0} {1} {0} {2} 0 0\n", mount.file_system->type.name, point,
                       options_of(mount));
  });
}

Text process_mountinfo(const Query& query) {
  return describe_mounts(query, [](const Mount& mount, const std::string& point) {
    const FileSystem& file_system = *mount.file_system;
    return fmt::format("{} {} {}:{} {} {} {} - {} {} rw\n", mount.id,
                       mount.point ? mount.point.mount->id : mount.id - 1,
                       major(file_system.device), minor(file_system.device), source_path(mount),
                       point, options_of(mount), file_system.type.name, file_system.type.name);
  });
}

}  // namespace norn::kernel::procfs
