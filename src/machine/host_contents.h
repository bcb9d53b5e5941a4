#pragma once

#include <deque>
#include <span>
#include <string>
#include <unordered_map>

#include "base/location.h"

namespace norn::machine {

// The pinned host files that blobs start from.
class HostContents : Pinned {
 public:
  void add(ContentId content, std::string_view host_path);
  // Good until the next call.
  int descriptor(ContentId content);
  void read(ContentId content, u64 offset, std::span<u8> out);

 private:
  struct Entry {
    std::string path;
    int fd = -1;
  };

  std::unordered_map<ContentId, Entry> entries_;
  std::deque<Entry*> open_;
};

}  // namespace norn::machine
