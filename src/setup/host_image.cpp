#include "setup/host_image.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.h"

namespace norn::setup {

HostImage::HostImage(Options options)
    : files_(std::move(options.files)),
      store_(std::move(options.store)),
      manifest_(std::move(options.pinned)) {
  for (const auto& [path, pinned] : manifest_.contents) {
    if (pinned.content.error == 0) sources_[path] = locate(path, pinned);
  }
}

template <class T, class Ask>
const T& HostImage::pin(timeline::Manifest::ByPath<T>& answers, std::string_view path, Ask ask) {
  if (const auto known = answers.find(path); known != answers.end()) return known->second;
  if (!files_) {
    throw InternalError(
        fmt::format("the replay diverged: it asked for {}, which the first run did not", path));
  }
  return answers.emplace(path, ask(std::string(path))).first->second;
}

const timeline::HostStat& HostImage::stat(std::string_view path) {
  return pin(manifest_.stats, path, [&](const std::string& name) { return files_->stat(name); });
}

const timeline::HostListing& HostImage::list(std::string_view path) {
  return pin(manifest_.listings, path, [&](const std::string& name) { return files_->list(name); });
}

const timeline::HashedContent& HostImage::content(std::string_view path) {
  return pin(manifest_.contents, path, [&](const std::string& name) { return read_content(name); });
}

std::string HostImage::source_of(std::string_view path) const {
  const auto source = sources_.find(path);
  return source == sources_.end() ? "" : source->second;
}

timeline::HashedContent HostImage::read_content(const std::string& path) {
  if (!files_->is_visible(path)) return {.content = {.error = ENOENT}};
  const HostFd file = open_regular_file(path);
  if (!file) return {.content = {.error = errno}};
  if (store_) {
    if (const auto copy = store_->add(file.get())) {
      sources_[path] = store_->path_of(copy->hash);
      return *copy;
    }
    not_copied_.push_back(path);
  }
  const timeline::HashedContent hashed = hash_content(file.get());
  if (hashed.content.error == 0) sources_[path] = path;
  return hashed;
}

std::string HostImage::locate(const std::string& path,
                              const timeline::HashedContent& pinned) const {
  if (store_ && has_content(store_->path_of(pinned.hash), pinned)) {
    return store_->path_of(pinned.hash);
  }
  if (HostFiles().is_visible(path) && has_content(path, pinned)) return path;
  const char* problem = access(path.c_str(), F_OK) != 0   ? "is missing"
                        : access(path.c_str(), R_OK) != 0 ? "cannot be read"
                                                          : "has changed";
  throw UserError(fmt::format("the input {} {}, and no copy of it was found", path, problem));
}

}  // namespace norn::setup
