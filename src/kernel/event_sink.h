#pragma once

#include <string_view>

namespace norn::kernel {

class Task;

// Where the kernel reports. Nothing that a sink does may change the simulation.
class EventSink {
 public:
  virtual ~EventSink() = default;

  // The task is about to die of a program error signal that no other process sent.
  virtual void on_crash(Task& task, int signal) = 0;
  // A line for --strace, while `tracing` is set.
  virtual void on_trace(std::string_view line) = 0;
  // The task has just entered a system call, while `profiling` is set.
  virtual void on_call(Task& task) = 0;

  bool tracing = false;
  bool profiling = false;  // It also turns on the translator's access probes.
};

}  // namespace norn::kernel
