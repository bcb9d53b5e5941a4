#pragma once

#include <string>

#include "base/host_io.h"
#include "results/summary.h"
#include "timeline/manifest.h"

namespace norn::results {

// What a search needs in order to go on later.
struct RunState {
  Summary summary;
  timeline::Manifest manifest;
  // Each worker's number seeds its search, so a resumed run must not use one again.
  u32 workers_started = 0;
};

// The folder of one search, locked against other norns. Every function throws UserError.
class RunFolder {
 public:
  // Makes the folder, which may exist if it is empty. Without a path, it goes under .norn/runs.
  static RunFolder create(const std::string& path);
  static RunFolder resume(const std::string& path);

  // The copies of inputs that belong to a .norn file, if it still lies in its run.
  static std::string inputs_beside(const std::string& replay_path);

  const std::string& path() const { return path_; }
  std::string inputs() const;
  // Relative to the folder. `number` counts from 1.
  static std::string failure_name(std::string_view stem, size_t number);

  void write_results(const Summary& summary) const;
  void write_state(const RunState& state) const;
  RunState read_state() const;

  // Takes away what a search that never began has written.
  void discard() const;

 private:
  explicit RunFolder(std::string path);

  std::string path_;
  HostFd lock_;
};

}  // namespace norn::results
