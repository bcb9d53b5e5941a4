#pragma once

#include "runner/channel.h"
#include "runner/host.h"
#include "runner/protocol.h"

namespace norn::runner {

// A worker's end of its channel. The worker ends if the coordinator is gone.
class CoordinatorLink : public Host {
 public:
  Job receive_job() const;

  template <class T>
  void report(const T& report) const {
    channel_.send(WorkerMessage{WorkerMessage::Kind::kReport, codec::encode(report)});
  }

  timeline::HostStat stat(std::string_view path) override;
  timeline::HostListing list(std::string_view path) override;
  PinnedContent content(std::string_view path) override;
  std::string read_input() override;

 private:
  template <class T>
  T receive() const;
  template <class T>
  T ask(WorkerMessage::Kind kind, std::string_view path) const;

  Channel channel_{kChannelFd};
};

}  // namespace norn::runner
