#include "kernel/ipc/pipe.h"

#include "kernel/ipc/install.h"
#include "kernel/syscalls/families.h"

namespace norn::kernel {
namespace {

Status sys_pipe2(Task& task, GuestPtr<std::array<Fd, 2>> out, int flags) {
  // O_EXCL asks for a notification pipe, and this is the answer of a Linux built without them.
  if ((flags & ~(O_CLOEXEC | O_NONBLOCK | O_DIRECT | O_EXCL)) != 0) return Errno{EINVAL};
  if ((flags & O_EXCL) != 0) return Errno{ENOPKG};
  return install_pair(task, TRY(PipeFile::create_pair(task, flags)), (flags & O_CLOEXEC) != 0, out);
}

Status sys_pipe(Task& task, GuestPtr<std::array<Fd, 2>> out) { return sys_pipe2(task, out, 0); }

constexpr Syscall kCalls[] = {
    row<sys_pipe>(SYS_pipe),
    row<sys_pipe2>(SYS_pipe2),
};

}  // namespace

SyscallFamily pipe_calls() { return kCalls; }

}  // namespace norn::kernel
