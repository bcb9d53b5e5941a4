#pragma once

#include <string>
#include <variant>

#include "runner/runner.h"

// What a coordinator and a worker say to each other. The coordinator sends a Job and then only
// answers. The worker sends WorkerMessages, and waits for the answer to each query.
namespace norn::runner {

// A worker's descriptors, after the standard three.
constexpr int kChannelFd = 3;
constexpr int kAttachedFd = 4;  // Its meaning depends on the job.

struct Job {
  enum class Kind : u8 { kSingleRun, kSearch };

  timeline::Setup setup;
  RunnerOptions options;
  Kind kind = Kind::kSingleRun;
  std::string task;  // Encoded, in the type that belongs to `kind`.
};

struct WorkerMessage {
  enum class Kind : u8 {
    kStat,     // `bytes` is a path, and the answer is a HostStat.
    kList,     // `bytes` is a path, and the answer is a HostListing.
    kContent,  // `bytes` is a path, and the answer is a Host::PinnedContent.
    kInput,    // The answer is a string.
    kReport,   // `bytes` is encoded, in a type that belongs to the job. There is no answer.
  };

  Kind kind = Kind::kReport;
  std::string bytes;
};

}  // namespace norn::runner
