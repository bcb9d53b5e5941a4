#pragma once

#include "kernel/abi/types.h"

namespace norn::kernel {

class Process;
class Task;

// These only mark and wake. Each task then returns up its own stack and calls `exit_task`.
void kill_task(Task& task);
void exit_process(Process& process, int wait_status);

void exit_task(Task& task);
// What exit and execve both do as a task leaves its address space.
void leave_space(Task& task);
// Forgets a zombie.
void reap(Process& zombie);

// CLD_EXITED or CLD_KILLED, and the code or signal, as siginfo_t gives them.
struct ChildStatus {
  int code;
  int status;
};
ChildStatus describe_exit(const Process& zombie);

}  // namespace norn::kernel
