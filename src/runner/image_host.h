#pragma once

#include <functional>

#include "runner/host.h"
#include "setup/host_image.h"

namespace norn::runner {

// Answers workers from an image, and notes what they asked for.
class ImageHost : public Host {
 public:
  using Input = std::function<std::string()>;

  // Without `input`, standard input is empty.
  explicit ImageHost(setup::HostImage& image, Input input = {})
      : image_(image), input_(std::move(input)) {}

  timeline::HostStat stat(std::string_view path) override {
    return used_.stats[std::string(path)] = image_.stat(path);
  }
  timeline::HostListing list(std::string_view path) override {
    return used_.listings[std::string(path)] = image_.list(path);
  }
  PinnedContent content(std::string_view path) override {
    const timeline::HashedContent& hashed = used_.contents[std::string(path)] =
        image_.content(path);
    return {hashed.content, image_.source_of(path)};
  }
  std::string read_input() override { return input_ ? input_() : ""; }

  // The part of the image's manifest that was asked for here.
  const timeline::Manifest& used() const { return used_; }

 private:
  setup::HostImage& image_;
  Input input_;
  timeline::Manifest used_;
};

}  // namespace norn::runner
