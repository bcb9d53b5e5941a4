#pragma once

#include <map>
#include <string>

#include "machine/host_machine.h"
#include "runner/runner.h"
#include "world/console.h"

namespace norn::runner {

// Connects a command's standard streams to norn's own. It lives in the cache heap.
class HostConsole final : public world::Console {
 public:
  HostConsole(machine::HostMachine& machine, Host& host, const RunnerOptions& options)
      : machine_(machine), host_(host), options_(options) {}

  std::span<const u8> input(u64 offset) override;
  bool write(Stream stream, std::span<const u8> bytes) override;
  void trace(std::string_view line) const;
  // From now on all output is dropped.
  void mute() { options_.output_fd = options_.error_fd = options_.strace_fd = -1; }

 private:
  void fetch_input();

  machine::HostMachine& machine_;
  Host& host_;
  RunnerOptions options_;
  std::map<u64, std::string> input_;  // By the offset at which each piece ends.
  u64 input_bytes_ = 0;
  bool input_ended_ = false;
};

}  // namespace norn::runner
