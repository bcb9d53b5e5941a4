#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "kernel/time/clock.h"
#include "timeline/choices.h"
#include "timeline/digest.h"
#include "timeline/outcome.h"

namespace norn::machine {
class Machine;
}

namespace norn::kernel {

class EventSink;
class FileSource;
class Futexes;
class Holds;
class Network;
class Scheduler;
struct Container;
struct Storage;

// The hardware that guests see.
struct Hardware {
  static constexpr u32 kCpusMax = 64;

  u32 cpus = 0;
  u64 memory_bytes = 0;

  u64 cpu_mask() const { return ~u64{0} >> (kCpusMax - cpus); }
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
  void apply(const timeline::Intervention& intervention);
  void note_unsupported(std::string_view what);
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
  u64 spaces_created = 0;
  u64 zombies = 0;
  u64 context_switches = 0;
  u64 data_bytes = 0;  // Of all spaces together: the most that private pages could take.
  timeline::Moment first_rivalry = timeline::kEndOfTime;  // When a second task first existed.
  timeline::Moment next_memory_check = 0;
  u64 next_checkpoint_call = 1;
  std::vector<timeline::Checkpoint> checkpoints;
  std::map<std::string, u64, std::less<>> unsupported;

  u64 charged_bytes = 0;             // The sum of every Charge.
  std::shared_ptr<Network> network;  // Made with the first network namespace.

  std::shared_ptr<Storage> storage;  // Made with the first file system.
  const std::unique_ptr<Futexes> futexes;
  const std::unique_ptr<Scheduler> scheduler;
  const std::unique_ptr<Holds> holds;
  std::vector<std::unique_ptr<Container>> containers;

 private:
  u64 last_inode_number_ = 1;
};

}  // namespace norn::kernel
