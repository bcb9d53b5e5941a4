#include "search/coordinator.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <list>

#include "base/stopwatch.h"
#include "results/describe.h"
#include "runner/image_host.h"
#include "runner/worker_process.h"
#include "search/failure_keeper.h"
#include "search/search_job.h"

namespace norn::search {
namespace {

using Status = results::Summary::Status;

// How late the end of --duration can be.
constexpr int kPollMilliseconds = 20;
// For the progress line and results.json.
constexpr Nanos kRefreshPeriod = 200 * kMillisecond;
// The most that a run killed outright loses when it is resumed.
constexpr Nanos kStatePeriod = 5 * kSecond;
// A worker notices a cancellation within milliseconds. One that takes this long is stuck.
constexpr Nanos kWorkerGrace = 3 * kSecond;
// How long cold replays may go on after a signal. `docker stop` waits twice as long.
constexpr Nanos kReplayGrace = 5 * kSecond;

// A descriptor that receives the signals that ask us to stop, from now until the process ends.
HostFd catch_stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  struct sigaction hangup {};
  sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) sigaddset(&signals, SIGHUP);  // Not under nohup.
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  return HostFd(must(signalfd(-1, &signals, SFD_CLOEXEC), "signalfd"));
}

class Coordinator {
 public:
  Coordinator(const Budget& budget, const results::RunFolder& folder, results::RunState& state,
              setup::HostImage& image, Audience& audience)
      : budget_(budget),
        folder_(folder),
        state_(state),
        summary_(state.summary),
        image_(image),
        audience_(audience),
        host_(image),
        keeper_(folder, summary_, image, [&](const auto& kept) { audience.saved(kept); }) {}

  void run() {
    summary_.error.clear();
    start_workers();
    record(Status::kInProgress);
    while (!workers_.empty() || !keeper_.idle()) {
      serve_ready();
      enforce_limits();
      refresh();
    }
    finish(since_signal_ ? Status::kCancelled : Status::kCompleted);
  }

  void finish(Status status) {
    workers_.clear();
    keeper_.give_up();
    record(status);
  }

 private:
  void start_workers() {
    const bool needs_first_timeline = !summary_.fails_without_faults.has_value();
    board_->timelines_left = budget_.timelines - (needs_first_timeline ? 1 : 0);
    runner::RunnerOptions options{.coverage = true};
    // The other half is for running guests and their translations.
    options.snapshot_budget_bytes =
        std::min(options.snapshot_budget_bytes, budget_.memory_bytes / budget_.workers / 2);
    for (u64 index = 0; index < std::min<u64>(budget_.workers, budget_.timelines); ++index) {
      const u32 number = index == 0 && needs_first_timeline ? 0 : state_.workers_started;
      ++state_.workers_started;
      const SearchTask task{{summary_.seed, number}, budget_.stop_on_failure, summary_.ignored};
      const runner::Job job{summary_.setup, options, runner::Job::Kind::kSearch,
                            codec::encode(task)};
      workers_.emplace_back(job, host_, board_.fd());
    }
  }

  void serve_ready() {
    std::vector<pollfd> requests = {{signals_.get(), POLLIN, 0}};
    for (const runner::WorkerProcess& worker : workers_)
      requests.push_back({worker.fd(), POLLIN, 0});
    for (const int fd : keeper_.descriptors()) requests.push_back({fd, POLLIN, 0});
    if (poll(requests.data(), requests.size(), kPollMilliseconds) <= 0) return;

    auto request = requests.begin();
    if ((request++)->revents != 0) take_signal();
    for (auto worker = workers_.begin(); worker != workers_.end(); ++request) {
      const auto report = request->revents != 0 ? worker->serve<SearchReport>() : std::nullopt;
      if (report) absorb(*report);
      worker = report && report->last ? workers_.erase(worker) : std::next(worker);
    }
    keeper_.serve();
  }

  void take_signal() {
    read_some(signals_.get());
    if (!since_signal_) since_signal_.emplace();
  }

  void absorb(const SearchReport& report) {
    if (report.start_error != 0) throw StartFailure(report.start_error);
    summary_.tally.add(report.tally);
    summary_.edges_covered = std::max(summary_.edges_covered, report.edges_covered);
    for (const results::Property property : results::kProperties) {
      std::optional<double>& first = summary_.first_failure_wall_seconds[property];
      if (!first && summary_.fails(property)) first = wall_seconds();
    }
    if (report.fails_without_faults) {
      summary_.fails_without_faults = report.fails_without_faults;
      if (*report.fails_without_faults) audience_.failed_without_faults();
    }
    if (report.failure) keeper_.offer(*report.failure);
  }

  void enforce_limits() {
    // Even --stop-on-failure waits to learn whether the failure needs faults at all.
    const bool stopped = board_->closed && summary_.fails_without_faults.has_value();
    if (!since_cancel_ && (stopped || since_signal_ || clock_.elapsed() >= budget_.duration)) {
      board_->cancelled = true;
      since_cancel_.emplace();
    }
    if (since_cancel_ && since_cancel_->elapsed() > kWorkerGrace) workers_.clear();
    if (since_signal_ && since_signal_->elapsed() > kReplayGrace) keeper_.give_up();
  }

  void refresh() {
    if (!since_refresh_.lap(kRefreshPeriod)) return;
    if (since_state_.lap(kStatePeriod)) {
      record(Status::kInProgress);
    } else {
      write_results();
    }
    audience_.progress();
  }

  void record(Status status) {
    summary_.status = status;
    write_results();
    state_.manifest = image_.manifest();
    folder_.write_state(state_);
  }

  void write_results() {
    summary_.wall_seconds = wall_seconds();
    folder_.write_results(summary_);
  }

  double wall_seconds() const { return earlier_seconds_ + results::to_seconds(clock_.elapsed()); }

  const Budget& budget_;
  const results::RunFolder& folder_;
  results::RunState& state_;
  results::Summary& summary_;
  setup::HostImage& image_;
  Audience& audience_;

  HostFd signals_ = catch_stop_signals();
  SharedBoard board_;
  runner::ImageHost host_;
  std::list<runner::WorkerProcess> workers_;
  FailureKeeper keeper_;

  double earlier_seconds_ = summary_.wall_seconds;
  Stopwatch clock_;
  Stopwatch since_refresh_;
  Stopwatch since_state_;
  std::optional<Stopwatch> since_cancel_;
  std::optional<Stopwatch> since_signal_;
};

}  // namespace

void coordinate(const Budget& budget, const results::RunFolder& folder, results::RunState& state,
                setup::HostImage& image, Audience& audience) {
  Coordinator coordinator(budget, folder, state, image, audience);
  try {
    coordinator.run();
  } catch (const std::exception& error) {
    state.summary.error = error.what();
    coordinator.finish(Status::kIncomplete);
    throw;
  }
}

}  // namespace norn::search
