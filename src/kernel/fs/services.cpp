#include "kernel/fs/services.h"

#include <unistd.h>

#include "kernel/fs/mount.h"
#include "kernel/fs/names.h"
#include "kernel/task/task.h"

namespace norn::kernel {

std::shared_ptr<FsContext> copy_context(const FsContext& context) {
  return std::make_shared<FsContext>(context);
}

Status check_may_enter(const Task& task, const Path& directory) {
  if (!directory.inode().is_directory()) return Errno{ENOTDIR};
  return directory.inode().check_access(task.credentials, X_OK);
}

Status change_directory(Task& task, std::string_view path) {
  Path directory = TRY(PathWalk(task).resolve(kWorkingDirectory, path, 0));
  TRY(check_may_enter(task, directory));
  task.fs().working_directory = std::move(directory);
  return {};
}

Result<u64> create_socket_node(Task& task, std::string_view path) {
  const Parent parent = TRY(PathWalk(task).resolve_parent(kWorkingDirectory, path));
  const Result<Path> node = create_node(task, parent, {S_IFSOCK | 0777});
  if (node.is(EEXIST)) return Errno{EADDRINUSE};
  return TRY(node).inode().number;
}

Result<u64> find_socket_node(Task& task, std::string_view path) {
  const Path node = TRY(PathWalk(task).resolve(kWorkingDirectory, path, 0));
  TRY(node.inode().check_access(task.credentials, W_OK));
  if (!S_ISSOCK(node.inode().mode)) return Errno{ECONNREFUSED};
  return node.inode().number;
}

}  // namespace norn::kernel
