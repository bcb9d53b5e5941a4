#pragma once

#include <string_view>

#include "kernel/fs/file.h"

// What the rest of the kernel needs of the file layer.
namespace norn::kernel {

class FileSource;
class FsContext;  // A root, a working directory and a umask.
class Kernel;
class Process;
struct Container;
struct Session;

// Mounts a private writable layer over `image`, with /proc, /sys, /dev and /run of our own.
// Returns a context at its root.
std::shared_ptr<FsContext> mount_file_systems(Kernel& kernel, Container& container,
                                              FileSource& image);
std::shared_ptr<FsContext> copy_context(const FsContext& context);
Status check_may_enter(const Task& task, const Path& directory);
Status change_directory(Task& task, std::string_view path);

// Opens a program or interpreter for reading, with execve's checks. `at_flags` may hold
// AT_EMPTY_PATH and AT_SYMLINK_NOFOLLOW. While the file stays open, writers get ETXTBSY.
Result<FilePtr> open_executable(Task& task, Fd directory, std::string_view path, int at_flags);

// A Unix socket's name. `create` gives EADDRINUSE if the path exists, and `find` ECONNREFUSED if
// it is no socket. Both return a number that no other node in the kernel ever has.
Result<u64> create_socket_node(Task& task, std::string_view path);
Result<u64> find_socket_node(Task& task, std::string_view path);

// The leader of a session that has a controlling terminal is exiting.
void release_terminal(Session& session);

}  // namespace norn::kernel
