#pragma once

#include <string_view>

#include "timeline/host_file.h"

namespace norn::kernel {

// A read-only image. Paths are absolute and hold no links, "." or "..". Answers never change,
// and live outside the state heap for as long as the worker.
class FileSource {
 public:
  virtual ~FileSource() = default;
  virtual const timeline::HostStat& stat(std::string_view path) = 0;
  virtual const timeline::HostListing& list(std::string_view path) = 0;
  // Its id can then be the base of a Blob. This reads the whole file, so ask only when needed.
  virtual const timeline::HostContent& content(std::string_view path) = 0;
};

}  // namespace norn::kernel
