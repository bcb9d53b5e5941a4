#pragma once

#include "kernel/fs/file.h"
#include "kernel/task/process.h"

namespace norn::kernel {

// A descriptor for a process, readable once it has exited.
class PidFile final : public File {
 public:
  PidFile(Process& process, int flags)
      : File(O_RDWR | flags), process(process.shared_from_this()) {}

  std::string link_name(Task& /*task*/) override { return "anon_inode:[pidfd]"; }
  u32 ready(Task& /*task*/) override { return process->is_zombie() ? POLLIN | POLLRDNORM : 0; }
  WaitQueue* waiters() override { return &process->exited; }

  const std::shared_ptr<Process> process;
};

}  // namespace norn::kernel
