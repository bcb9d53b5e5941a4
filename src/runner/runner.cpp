#include "runner/runner.h"

#include <algorithm>

#include "base/heap_scope.h"
#include "kernel/sched/holds.h"
#include "kernel/sched/scheduler.h"
#include "runner/pinned_image.h"
#include "runner/probes.h"
#include "runner/snapshot_cache.h"
#include "runner/thread_report.h"

namespace norn::runner {
namespace {

using timeline::kEndOfTime;
using timeline::Moment;
using timeline::Outcome;
using timeline::Timeline;
using End = Outcome::End;
using Halt = kernel::Scheduler::Halt;

// A few milliseconds of guest code, or some tenths of a second of nothing but calls.
constexpr u64 kPollInstructions = 8'000'000;
// A call, with its share of switches and page faults, takes about as long as this many
// instructions.
constexpr u64 kCallEffort = 3000;
constexpr size_t kReportedThreadsMax = 128;

// The driver: it runs on a stack that every host process sees, but what it allocates is private.
// So it goes home whenever the simulation has had control, before it touches anything of its own.
class SimulationRunner final : public Runner {
 public:
  SimulationRunner(machine::HostMachine& machine, Probes& probes, const timeline::Setup& setup,
                   Host& host, const RunnerOptions& options)
      : machine_(machine),
        probes_(probes),
        setup_(setup),
        image_(machine, host),
        console_(machine, host, options),
        snapshots_(machine, options.snapshot_budget_bytes),
        empty_machine_(machine.snapshot()) {
    probes.console = &console_;
    probes.tracing = options.strace_fd >= 0;
  }

  Outcome run(const Timeline& timeline, const RunRequest& request) override {
    const Moment start = resume(timeline, request);
    const u64 effort_before = effort();
    const u64 edges_before = probes_.edges.size();
    probes_.unwind = request.unwind;

    Outcome outcome = describe(advance(timeline, request, start), request.unwind);
    if (const std::optional<Moment> at = find_divergence(request.expected)) {
      outcome.end = End::kDiverged;
      outcome.instructions = *at;
    }
    feedback_ = {effort() - effort_before,      probes_.edges.size() - edges_before,
                 probes_.last_new_edge,         kernel().first_rivalry,
                 kernel().holds->most_gathered, probes_.profiler.sites()};
    probes_.profiler.clear();
    probes_.tracing = false;
    console_.mute();
    return outcome;
  }

  const Feedback& feedback() const override { return feedback_; }
  u64 edges_covered() const override { return probes_.edges.size(); }

 private:
  kernel::Kernel& kernel() const { return probes_.world->kernel; }
  u64 effort() const { return kernel().instructions + kernel().syscalls * kCallEffort; }

  // Runs `action` as part of the simulation.
  template <class Action>
  void simulate(Action action) {
    const HeapScope scope(Heap::kState);
    action();
    machine_.go_home();
  }

  // Returns the moment before which all has been done.
  Moment resume(const Timeline& timeline, const RunRequest& request) {
    const Moment latest =
        std::min(request.resume_by, request.profile.empty() ? kEndOfTime : request.profile.start);
    if (const auto* entry = request.cold ? nullptr : snapshots_.find(timeline, latest)) {
      machine_.restore(*entry->snapshot);
      return entry->moment;
    }
    machine_.restore(*empty_machine_);
    simulate([&] {
      // Made first in the same empty heap each time, it has one address in every snapshot.
      auto* world = new world::World({machine_, probes_, image_, console_}, setup_, timeline.seed);
      NORN_CHECK(probes_.world == nullptr || probes_.world == world);
      probes_.world = world;
    });
    return 0;
  }

  End advance(const Timeline& timeline, const RunRequest& request, Moment start) {
    const auto& interventions = timeline.interventions;
    auto intervention =
        std::ranges::lower_bound(interventions, start, {}, &timeline::Intervention::at);
    auto snapshot = std::ranges::upper_bound(request.snapshot_at, start);
    const bool polls = request.cancelled || !request.expected.empty();
    for (;;) {
      const Moment now = kernel().instructions;
      const Moment next_intervention =
          intervention == interventions.end() ? kEndOfTime : intervention->at;
      const Moment next_snapshot = snapshot == request.snapshot_at.end() ? kEndOfTime : *snapshot;
      if (next_snapshot <= std::min(now, next_intervention)) {
        snapshots_.add(timeline, *snapshot++);
        continue;
      }
      if (next_intervention <= now) {
        simulate([&] { kernel().apply(*intervention++); });
        continue;
      }
      if (now >= request.cut_off || (request.cancelled && request.cancelled()) ||
          find_divergence(request.expected)) {
        return End::kUnfinished;
      }

      probes_.profiling = request.profile.contains(now);
      const Moment next_profile = probes_.profiling             ? request.profile.end
                                  : now < request.profile.start ? request.profile.start
                                                                : kEndOfTime;
      const Moment pause =
          std::min({next_intervention, next_snapshot, next_profile, request.cut_off,
                    polls ? now + kPollInstructions : kEndOfTime});
      Halt halt{};
      simulate([&] { halt = kernel().scheduler->run(pause); });
      if (halt == Halt::kRequested) return probes_.world->ending->how;
      if (halt != Halt::kPaused) return halt == Halt::kDeadlock ? End::kDeadlock : End::kTimeLimit;
    }
  }

  std::optional<Moment> find_divergence(std::span<const timeline::Checkpoint> expected) const {
    const auto& actual = kernel().checkpoints;
    const auto [found, wanted] = std::ranges::mismatch(actual, expected);
    if (found == actual.end() || wanted == expected.end()) return std::nullopt;
    return std::min(found->moment, wanted->moment);
  }

  Outcome describe(End end, bool unwind) {
    const kernel::Kernel& state = kernel();
    const auto& ending = probes_.world->ending;
    Outcome outcome{.end = end,
                    .status = ending ? ending->status : 0,
                    .digest = mix(state.digest.value(), mix(state.instructions, state.clock.now())),
                    .instructions = state.instructions,
                    .syscalls = state.syscalls,
                    .time = state.clock.now(),
                    .crashes = probes_.world->crashes,
                    .checkpoints = state.checkpoints};
    for (const auto& [what, count] : state.unsupported)
      outcome.unsupported.push_back({what, count});
    if (end != End::kDeadlock && end != End::kTimeLimit) return outcome;
    for (const auto& [serial, task] : state.scheduler->tasks()) {
      if (outcome.threads.size() == kReportedThreadsMax) break;
      timeline::ThreadReport report;
      simulate([&, &task = task] { report = report_thread(*task, unwind); });
      outcome.threads.push_back(report);
    }
    return outcome;
  }

  machine::HostMachine& machine_;
  Probes& probes_;
  const timeline::Setup& setup_;
  PinnedImage image_;
  HostConsole console_;
  SnapshotCache snapshots_;
  std::shared_ptr<const machine::Snapshot> empty_machine_;
  Feedback feedback_;
};

}  // namespace

void Runner::host(const timeline::Setup& setup, Host& host, const RunnerOptions& options,
                  const std::function<void(Runner&)>& body) {
  Probes* probes = nullptr;
  machine::HostMachine::start([&]() -> translator::Observer& { return *(probes = new Probes); },
                              options.coverage,
                              [&](machine::HostMachine& machine) {
                                SimulationRunner runner(machine, *probes, setup, host, options);
                                body(runner);
                              });
}

}  // namespace norn::runner
