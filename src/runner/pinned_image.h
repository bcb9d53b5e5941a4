#pragma once

#include <map>
#include <string>

#include "kernel/fs/file_source.h"
#include "machine/host_machine.h"
#include "runner/host.h"

namespace norn::runner {

// The kernel's view of the host's files: each answer is fetched once, and kept in the cache heap.
class PinnedImage final : public kernel::FileSource {
 public:
  PinnedImage(machine::HostMachine& machine, Host& host) : machine_(machine), host_(host) {}

  const timeline::HostStat& stat(std::string_view path) override;
  const timeline::HostListing& list(std::string_view path) override;
  const timeline::HostContent& content(std::string_view path) override;

 private:
  template <class Answer>
  using Answers = std::map<std::string, Answer, std::less<>>;

  template <class Answer, class Ask>
  const Answer& remember(Answers<Answer>& answers, std::string_view path, Ask ask);

  machine::HostMachine& machine_;
  Host& host_;
  Answers<timeline::HostStat> stats_;
  Answers<timeline::HostListing> listings_;
  Answers<timeline::HostContent> contents_;
};

}  // namespace norn::runner
