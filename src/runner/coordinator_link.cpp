#include "runner/coordinator_link.h"

#include "base/check.h"

namespace norn::runner {

template <class T>
T CoordinatorLink::receive() const {
  std::optional<T> message = channel_.receive<T>();
  if (!message) fail("a worker lost its coordinator");
  return *std::move(message);
}

template <class T>
T CoordinatorLink::ask(WorkerMessage::Kind kind, std::string_view path) const {
  channel_.send(WorkerMessage{kind, std::string(path)});
  return receive<T>();
}

Job CoordinatorLink::receive_job() const { return receive<Job>(); }

timeline::HostStat CoordinatorLink::stat(std::string_view path) {
  return ask<timeline::HostStat>(WorkerMessage::Kind::kStat, path);
}

timeline::HostListing CoordinatorLink::list(std::string_view path) {
  return ask<timeline::HostListing>(WorkerMessage::Kind::kList, path);
}

Host::PinnedContent CoordinatorLink::content(std::string_view path) {
  return ask<PinnedContent>(WorkerMessage::Kind::kContent, path);
}

std::string CoordinatorLink::read_input() {
  return ask<std::string>(WorkerMessage::Kind::kInput, {});
}

}  // namespace norn::runner
