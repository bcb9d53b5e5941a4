#pragma once

#include <string>
#include <vector>

#include "timeline/timeline.h"

namespace norn::timeline {

// The digest as it stood at a moment.
struct Checkpoint {
  Moment moment = 0;
  u64 digest = 0;

  bool operator==(const Checkpoint&) const = default;
};

struct Frame {
  std::string module;  // The file's path, or empty.
  u64 offset = 0;      // Within the file, or the address.
  std::string symbol;  // Empty if unknown.
  std::string source;  // FILE:LINE, if the module has debug information.

  bool operator==(const Frame&) const = default;
};

struct ThreadReport {
  i32 pid = 0;
  i32 tid = 0;
  std::string name;
  std::string state;         // "running", or the call that it waits in.
  std::vector<Frame> stack;  // Innermost first.

  bool operator==(const ThreadReport&) const = default;
};

// A process that died of a program error signal.
struct Crash {
  Nanos time = 0;
  int signal = 0;
  ThreadReport thread;

  bool operator==(const Crash&) const = default;
};

struct Unsupported {
  std::string what;
  u64 count = 0;

  bool operator==(const Unsupported&) const = default;
};

// What came of running a timeline.
struct Outcome {
  enum class End : u8 {
    kExited,      // `status` is the command's exit status.
    kKilled,      // `status` is the signal that ended it.
    kNotStarted,  // `status` is the errno of its execve.
    kDeadlock,    // Nothing can ever run again.
    kTimeLimit,   // It reached `Setup::until`.
    kUnfinished,  // norn cut it short, which fails nothing.
    kDiverged,    // A digest differed from the one expected, at `instructions`.
  };

  End end = End::kUnfinished;
  int status = 0;
  u64 digest = 0;
  u64 instructions = 0;
  u64 syscalls = 0;
  Nanos time = 0;
  std::vector<Crash> crashes;         // The first few.
  std::vector<ThreadReport> threads;  // For kDeadlock and kTimeLimit.
  std::vector<Unsupported> unsupported;
  std::vector<Checkpoint> checkpoints;  // Ever sparser as the timeline grows.

  bool operator==(const Outcome&) const = default;
};

}  // namespace norn::timeline
