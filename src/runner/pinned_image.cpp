#include "runner/pinned_image.h"

#include "base/heap_scope.h"

namespace norn::runner {

template <class Answer, class Ask>
const Answer& PinnedImage::remember(Answers<Answer>& answers, std::string_view path, Ask ask) {
  if (const auto known = answers.find(path); known != answers.end()) return known->second;
  machine_.go_home();
  const HeapScope asking(Heap::kPrivate);
  const Answer answer = ask();
  const HeapScope keeping(Heap::kCache);
  return answers.emplace(path, answer).first->second;
}

const timeline::HostStat& PinnedImage::stat(std::string_view path) {
  return remember(stats_, path, [&] { return host_.stat(path); });
}

const timeline::HostListing& PinnedImage::list(std::string_view path) {
  return remember(listings_, path, [&] { return host_.list(path); });
}

const timeline::HostContent& PinnedImage::content(std::string_view path) {
  return remember(contents_, path, [&] {
    const Host::PinnedContent pinned = host_.content(path);
    if (pinned.content.error == 0) machine_.add_content(pinned.content.id, pinned.host_path);
    return pinned.content;
  });
}

}  // namespace norn::runner
