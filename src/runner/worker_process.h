#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "base/error.h"
#include "base/host_io.h"
#include "runner/channel.h"
#include "runner/core_claim.h"
#include "runner/protocol.h"

namespace norn::runner {

// The coordinator's handle on a worker. All of the worker's processes end with it.
class WorkerProcess : Pinned {
 public:
  // `host` answers the worker's queries. The worker finds `attached_fd` at kAttachedFd.
  WorkerProcess(const Job& job, Host& host, int attached_fd = -1);
  ~WorkerProcess();

  // Readable when `serve` would not wait.
  int fd() const { return socket_.get(); }
  const CoreClaim& core() const { return core_; }

  // Takes one message. It answers a query, or returns a report. Throws if the worker has died.
  template <class Report>
  std::optional<Report> serve() {
    const std::optional<std::string> bytes = serve_bytes();
    if (!bytes) return std::nullopt;
    std::optional<Report> report = codec::decode<Report>(*bytes);
    if (!report) throw InternalError("a worker sent a report that cannot be read");
    return report;
  }

 private:
  std::optional<std::string> serve_bytes();
  // Ends the worker's processes, and returns the wait status of the first.
  int stop();

  Host& host_;
  CoreClaim core_;
  HostFd socket_;
  pid_t pid_ = 0;
};

}  // namespace norn::runner
