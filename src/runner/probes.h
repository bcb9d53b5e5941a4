#pragma once

#include <unordered_set>

#include "kernel/event_sink.h"
#include "runner/host_console.h"
#include "runner/site_profiler.h"
#include "world/world.h"

namespace norn::runner {

// Hears what the translator and the kernel report, in whichever host process that happens.
// It lives in the cache heap.
class Probes final : public translator::Observer, public kernel::EventSink {
 public:
  void on_edge(Location branch, bool taken) override;
  void on_accesses(std::span<const translator::Access> accesses) override;
  void on_crash(kernel::Task& task, int signal) override;
  void on_trace(std::string_view line) override { console->trace(line); }
  void on_call(kernel::Task& task) override;

  world::World* world = nullptr;
  HostConsole* console = nullptr;
  bool unwind = false;

  std::unordered_set<u64> edges;
  timeline::Moment last_new_edge = 0;
  SiteProfiler profiler;
};

}  // namespace norn::runner
