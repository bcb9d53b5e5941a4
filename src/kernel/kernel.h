#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "kernel/time/clock.h"
#include "timeline/choices.h"
#include "timeline/digest.h"

namespace norn::machine {
class Machine;
}

namespace norn::kernel {

class EventSink;
class FileSource;
class Futexes;
class Network;
class Scheduler;
struct Container;
struct Storage;

// The hardware that guests see.
struct Hardware {
  static constexpr u32 kCpusMax = 64;

  u32 cpus = 0;
  u64 memory_bytes = 0;
};

// What uname and /proc/version say.
constexpr std::string_view kRelease = "6.1.0-norn";
constexpr std::string_view kVersion = "#1 SMP PREEMPT_DYNAMIC";

// One simulated machine's Linux: the root of all state.
class Kernel : Pinned {
 public:
  // Threads and unreaped processes, in all containers. Past it, clone gives EAGAIN.
  static constexpr u32 kTasksMax = 8192;

  Kernel(machine::Machine& machine, EventSink& sink, Hardware hardware, u64 seed);
  ~Kernel();

  Container& add_container(const std::string& name, FileSource& image);
  // For inodes of any kind, pipes and sockets included. Never reused.
  u64 allocate_inode_number() { return ++last_inode_number_; }

  machine::Machine& machine;
  EventSink& sink;
  const Hardware hardware;
  timeline::Choices choices;
  timeline::Digest digest;
  Clock clock;

  u64 instructions = 0;
  u64 syscalls = 0;
  u64 tasks_created = 0;
  u64 context_switches = 0;
  u64 committed_bytes = 0;  // Private writable mappings that were not made with MAP_NORESERVE.
  std::map<std::string, u64, std::less<>> unsupported;

  u64 charged_bytes = 0;             // The sum of every Charge.
  std::shared_ptr<Network> network;  // Made with the first network namespace.

  std::shared_ptr<Storage> storage;  // Made with the first file system.
  const std::unique_ptr<Futexes> futexes;
  const std::unique_ptr<Scheduler> scheduler;
  std::vector<std::unique_ptr<Container>> containers;

 private:
  u64 last_inode_number_ = 1;
};

}  // namespace norn::kernel
