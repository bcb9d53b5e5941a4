#pragma once

#include "kernel/fs/file.h"

// What the rest of the kernel needs of pipes and System V objects.
namespace norn::kernel {

class IpcNamespace;
class Kernel;
class Pipe;
class Process;

std::shared_ptr<IpcNamespace> make_ipc_namespace(Kernel& kernel);
// Applies an exiting process's SEM_UNDO adjustments.
void release_ipc(Process& process);
// The text of /proc/sysvipc/NAME, for "shm", "sem" or "msg".
std::string describe_ipc(const IpcNamespace& ipc, std::string_view name);

// Opens a named pipe, sleeping as open(2) does. `pipe` is the node's own slot, null at first.
// `node` is an O_PATH file of that node, which answers `stat` and `link_name`.
Result<FilePtr> open_fifo(Task& task, std::shared_ptr<Pipe>& pipe, FilePtr node, int open_flags);

}  // namespace norn::kernel
