#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "kernel/fs/file.h"
#include "kernel/task/credentials.h"

namespace norn::kernel {

class Kernel;
struct Container;

// A process that norn itself starts.
struct SpawnRequest {
  std::vector<std::string> arguments;  // The first is looked up in the environment's PATH.
  std::vector<std::string> environment;
  std::string directory;
  Credentials credentials;
  std::array<FilePtr, 3> standard_streams;
  std::function<void(Errno)> on_start_failure;
  std::function<void(int wait_status)> on_exit;
};

void spawn(Kernel& kernel, Container& container, SpawnRequest request);

}  // namespace norn::kernel
