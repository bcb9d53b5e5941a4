#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "timeline/host_file.h"

namespace norn::setup {

// The host's file tree as it is now, less all that guests must not see. Paths are canonical.
class HostFiles {
 public:
  // `hidden` are norn's own outputs, which would otherwise make one run differ from the next.
  explicit HostFiles(std::vector<std::string> hidden = {}) : hidden_(std::move(hidden)) {}

  bool is_visible(std::string_view path) const;
  timeline::HostStat stat(const std::string& path) const;
  timeline::HostListing list(const std::string& path) const;

 private:
  std::vector<std::string> hidden_;
};

}  // namespace norn::setup
