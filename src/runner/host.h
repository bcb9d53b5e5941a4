#pragma once

#include <span>
#include <string>
#include <string_view>

#include "timeline/host_file.h"

namespace norn::runner {

// Everything outside a worker that a simulation can reach. Called only in the worker's home
// process, under its private heap, so an implementation is ordinary code.
class Host {
 public:
  struct PinnedContent {
    timeline::HostContent content;
    std::string host_path;  // Where the worker can read those bytes.
  };

  virtual ~Host() = default;

  // Asked at most once per path and worker.
  virtual timeline::HostStat stat(std::string_view path) = 0;
  virtual timeline::HostListing list(std::string_view path) = 0;
  virtual PinnedContent content(std::string_view path) = 0;

  // The next bytes of the command's standard input: any number, and none only at its end.
  virtual std::string read_input() = 0;
};

}  // namespace norn::runner
