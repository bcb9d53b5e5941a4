#pragma once

#include <sys/types.h>

#include <atomic>
#include <functional>

#include "base/heap_scope.h"

namespace norn::machine {

struct HostProcess {
  pid_t pid = 0;
  std::atomic<u32> has_turn = 0;  // A futex.
  void* idle_context = nullptr;   // On that process's private stack.
};

// A worker is one thread of control that travels among host processes. Its stacks are in shared
// memory, so it can leave one process in the middle of a function and go on in another.
class HostProcesses : Pinned {
 public:
  // Makes the caller the home process, and runs `body` there on a stack that can travel.
  [[noreturn]] void start(const std::function<void()>& body);

  // Clones the home process, and leaves the caller there.
  void spawn(HostProcess& process);

  void enter(HostProcess& process) {
    if (current_ != &process) travel(process);
  }
  void go_home() { enter(home_); }

 private:
  void travel(HostProcess& destination);
  [[noreturn]] void serve(HostProcess& self);

  HostProcess home_;
  HostProcess* current_ = &home_;
  void* traveller_ = nullptr;
};

}  // namespace norn::machine
