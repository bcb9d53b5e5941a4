#pragma once

#include "kernel/syscalls/table.h"

// Every family of calls. Family NAME is `SyscallFamily NAME_calls()`, in syscalls/NAME.cpp.
// clang-format off
#define NORN_SYSCALL_FAMILIES(FAMILY) \
  /* Files */ \
  FAMILY(descriptor) FAMILY(file_io) FAMILY(file_name) FAMILY(file_status) \
  FAMILY(file_attribute) FAMILY(file_space) FAMILY(xattr) FAMILY(inotify) \
  /* Memory, tasks and time */ \
  FAMILY(memory) FAMILY(process) FAMILY(signal) FAMILY(time) FAMILY(futex) \
  FAMILY(scheduling) FAMILY(identity) FAMILY(prctl) FAMILY(system) \
  /* Sockets, waiting and IPC */ \
  FAMILY(epoll) \
  FAMILY(event_file) \
  FAMILY(pipe) \
  FAMILY(poll) \
  FAMILY(posix_queue) \
  FAMILY(socket) \
  FAMILY(socket_io) \
  FAMILY(splice) \
  FAMILY(sysv) \
  /* End */
// clang-format on

namespace norn::kernel {

#define NORN_DECLARE_FAMILY(name) SyscallFamily name##_calls();
NORN_SYSCALL_FAMILIES(NORN_DECLARE_FAMILY)
#undef NORN_DECLARE_FAMILY

}  // namespace norn::kernel
