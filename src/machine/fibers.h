#pragma once

#include <vector>

#include "machine/machine.h"
#include "machine/page_table.h"

namespace norn::machine {

// Stacks for the kernel's tasks, shared by all host processes. Snapshots hold only their live part.
class Fibers : Pinned {
 public:
  static constexpr size_t kFibersMax = 16'384;

  // `contexts` is state: by id, the stack pointer of each fiber that is not running, or null.
  explicit Fibers(std::vector<void*>& contexts);

  void create(FiberId id, void (*entry)(void*), void* argument);
  void switch_to(FiberId id);

  // The driver calls these.
  void capture(PageTable& pages) const;
  void restore(const PageTable& pages) const;

 private:
  u64 stack_top(size_t id) const;
  void*& context(FiberId id) {
    return id == FiberId::kDriver ? driver_ : contexts_[static_cast<size_t>(id)];
  }

  std::vector<void*>& contexts_;
  u64 stacks_;
  void* driver_ = nullptr;
  FiberId running_ = FiberId::kDriver;
  FiberId previous_ = FiberId::kDriver;
};

}  // namespace norn::machine
