#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "setup/content_store.h"
#include "setup/host_files.h"
#include "timeline/manifest.h"

namespace norn::setup {

// The image `host`. Each answer is pinned when it is first asked for, so that all workers and all
// replays see the same files, whatever happens on the host meanwhile.
class HostImage {
 public:
  struct Options {
    // Where new answers come from. A replay has none, and diverges if it needs one.
    std::optional<HostFiles> files;
    // Where contents are copied to. Without it they are read in place.
    std::optional<ContentStore> store;
    // Answers given earlier.
    timeline::Manifest pinned;
  };

  // Throws UserError if a pinned content is neither in the store nor, unchanged, on the host.
  explicit HostImage(Options options);

  const timeline::HostStat& stat(std::string_view path);
  const timeline::HostListing& list(std::string_view path);
  const timeline::HashedContent& content(std::string_view path);
  // Where to read a content that has been asked for. Empty if it is an error.
  std::string source_of(std::string_view path) const;

  const timeline::Manifest& manifest() const { return manifest_; }
  // The files for which the store had no room.
  const std::vector<std::string>& not_copied() const { return not_copied_; }

 private:
  template <class T, class Ask>
  const T& pin(timeline::Manifest::ByPath<T>& answers, std::string_view path, Ask ask);
  timeline::HashedContent read_content(const std::string& path);
  std::string locate(const std::string& path, const timeline::HashedContent& pinned) const;

  std::optional<HostFiles> files_;
  std::optional<ContentStore> store_;
  timeline::Manifest manifest_;
  timeline::Manifest::ByPath<std::string> sources_;
  std::vector<std::string> not_copied_;
};

}  // namespace norn::setup
