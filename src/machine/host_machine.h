#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "machine/machine.h"

namespace norn::machine {

struct Snapshot;

// The real machine, and what the runner needs of it beyond what the kernel does.
class HostMachine : public Machine {
 public:
  // Turns the calling process, which the launcher started, into a worker's home, and runs `body`
  // there as the driver fiber. `make_observer` is called with the cache heap in scope.
  [[noreturn]] static void start(const std::function<translator::Observer&()>& make_observer,
                                 bool coverage, const std::function<void(HostMachine&)>& body);

  // Only there may the private heap be touched.
  virtual void go_home() = 0;
  // Makes a host file available as the base of blobs.
  virtual void add_content(ContentId content, std::string_view host_path) = 0;

  // The driver calls these, and is at home again afterwards.
  virtual std::shared_ptr<const Snapshot> snapshot() = 0;
  virtual void restore(const Snapshot& snapshot) = 0;
  // What snapshots and file data take together, with shared pages counted once.
  virtual u64 stored_bytes() const = 0;
};

}  // namespace norn::machine
