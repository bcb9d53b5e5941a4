#pragma once

#include <array>
#include <span>
#include <unordered_map>
#include <vector>

#include "runner/feedback.h"
#include "translator/translator.h"

namespace norn::kernel {
class Task;
}

namespace norn::runner {

// Finds the sites of one run. It lives in the cache heap, and expects that heap in scope.
class SiteProfiler {
 public:
  void on_accesses(kernel::Task& task, std::span<const translator::Access> accesses);
  void on_call(kernel::Task& task);

  // In order of first arrival.
  std::vector<Site> sites() const;
  void clear();

 private:
  // Eight bytes of memory.
  struct Cell {
    u64 last_task = 0;
    u32 handovers = 0;  // How often the next access was another task's.
    bool written = false;
    u8 site_count = 0;
    std::array<u32, 9> sites{};
  };
  struct Entry {
    Site site;
    u64 last_task = 0;
  };

  u32 arrive(kernel::Task& task, u64 pc);

  std::vector<Entry> entries_;
  std::unordered_map<u64, u32> by_address_;
  std::unordered_map<u64, u32> by_location_;
  std::unordered_map<u64, Cell> cells_;
};

}  // namespace norn::runner
