#pragma once

#include <memory>

namespace norn::kernel {

class Task;

// Makes a new task known to its process and container, and lets it run until it dies.
void start_task(std::unique_ptr<Task> task);

}  // namespace norn::kernel
