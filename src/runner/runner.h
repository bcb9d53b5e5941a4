#pragma once

#include <functional>
#include <memory>
#include <span>

#include "runner/feedback.h"
#include "runner/host.h"
#include "timeline/outcome.h"
#include "timeline/setup.h"

namespace norn::runner {

struct RunnerOptions {
  bool coverage = false;
  // Host descriptors for the command's output, or -1 to drop it.
  int output_fd = -1;
  int error_fd = -1;
  int strace_fd = -1;
  bool single_run = false;  // Then standard input need not be kept once it has been read.
  u64 snapshot_budget_bytes = kGiB;
};

struct RunRequest {
  // Stop with kDiverged at the first of these that differs.
  std::span<const timeline::Checkpoint> expected;
  // Stop with kUnfinished once this returns true. It is asked every few milliseconds.
  std::function<bool()> cancelled;
  // Take a snapshot at each of these moments, in rising order, for later runs to start from.
  std::span<const timeline::Moment> snapshot_at;
  // Start from the first instruction even if a snapshot would serve.
  bool cold = false;
  // Use no snapshot that was asked for at a later moment than this.
  timeline::Moment resume_by = timeline::kEndOfTime;
  // Stop with kUnfinished here.
  timeline::Moment cut_off = timeline::kEndOfTime;
  // Between these moments, find `Feedback::sites`. That is several times slower.
  Range profile;
  // Without this, a thread's stack is only its innermost frame.
  bool unwind = true;
};

// The only door to a simulation. A worker has one.
class Runner {
 public:
  // Turns a process that the launcher started into a worker's home process, and calls `body` in
  // it. From then on the process is under seccomp: it keeps its descriptors, and can read, write
  // and poll them, but opens nothing for writing. The worker ends when `body` returns.
  [[noreturn]] static void host(const timeline::Setup& setup, Host& host,
                                const RunnerOptions& options,
                                const std::function<void(Runner&)>& body);

  virtual ~Runner() = default;

  // Runs a timeline to its end, from the latest snapshot that lies on it. The outcome is that of
  // the whole timeline wherever the run began; only output is not repeated.
  virtual timeline::Outcome run(const timeline::Timeline& timeline, const RunRequest& request) = 0;

  // What the last run showed, beyond its outcome.
  virtual const Feedback& feedback() const = 0;
  // Distinct branch directions taken so far, with `coverage` on.
  virtual u64 edges_covered() const = 0;
};

}  // namespace norn::runner
