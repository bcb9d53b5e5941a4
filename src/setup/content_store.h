#pragma once

#include <optional>
#include <string>

#include "base/host_io.h"
#include "timeline/manifest.h"

namespace norn::setup {

// Opens a regular file without ever blocking. On failure errno is set.
HostFd open_regular_file(const std::string& path);

// Reads the whole of an open file.
timeline::HashedContent hash_content(int fd);

// Whether the file at `path` has this content.
bool has_content(const std::string& path, const timeline::HashedContent& expected);

// A folder with copies of host files, each named by its hash.
class ContentStore {
 public:
  ContentStore(std::string folder, u64 budget_bytes);

  // Copies an open file in, and describes the copy. Gives nothing if there is no room for it.
  std::optional<timeline::HashedContent> add(int fd);

  std::string path_of(const Hash128& hash) const { return folder_ + "/" + hash.hex(); }

 private:
  std::string folder_;
  u64 room_bytes_;
};

}  // namespace norn::setup
