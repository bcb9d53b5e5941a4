#pragma once

#include <string>
#include <vector>

#include "kernel/abi/types.h"

namespace norn::kernel {

class Task;

struct ExecRequest {
  Fd directory{};
  std::string path;
  int at_flags = 0;
  std::vector<std::string> arguments;
  std::vector<std::string> environment;
};

// What the arguments and the environment may take together, with their pointers.
u64 argument_bytes_max(const Task& task);

// Replaces the task's program. On failure nothing has changed.
Status execute_program(Task& task, ExecRequest request);

}  // namespace norn::kernel
