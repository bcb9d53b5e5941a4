#pragma once

#include <list>
#include <memory>

#include "machine/host_machine.h"
#include "timeline/timeline.h"

namespace norn::runner {

// Snapshots, each found again by the choices that led to it.
class SnapshotCache {
 public:
  struct Entry {
    timeline::Timeline past;  // With the interventions before `moment`.
    timeline::Moment moment = 0;
    std::shared_ptr<const machine::Snapshot> snapshot;
  };

  SnapshotCache(machine::HostMachine& machine, u64 budget_bytes)
      : machine_(machine), budget_bytes_(budget_bytes) {}

  // The latest that lies on `timeline`, no later than `latest`; or null.
  const Entry* find(const timeline::Timeline& timeline, timeline::Moment latest);
  // Snapshots the simulation, which stands at `moment` of `timeline`, before its interventions.
  void add(const timeline::Timeline& timeline, timeline::Moment moment);

 private:
  machine::HostMachine& machine_;
  u64 budget_bytes_;
  std::list<Entry> entries_;  // Most recently used first.
};

}  // namespace norn::runner
