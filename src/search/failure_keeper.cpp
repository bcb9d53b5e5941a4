#include "search/failure_keeper.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>

#include "runner/image_host.h"
#include "runner/single_run.h"
#include "runner/worker_process.h"
#include "timeline/divergence.h"
#include "timeline/replay_file.h"

namespace norn::search {
namespace {

// Enough for the message of an assertion or a short traceback.
constexpr size_t kOutputBytes = 4 * kKiB;
constexpr size_t kOutputLines = 10;

bool is_readable(int fd) {
  pollfd request{fd, POLLIN, 0};
  return poll(&request, 1, 0) > 0;
}

// A pipe, and the end of all that went through it.
class OutputTail {
 public:
  OutputTail() {
    int ends[2];
    must(pipe2(ends, O_CLOEXEC), "pipe");
    reader_ = HostFd(ends[0]);
    writer_ = HostFd(ends[1]);
  }

  int reader() const { return reader_.get(); }
  int writer() const { return writer_.get(); }

  // False if nothing was waiting.
  bool take_some() {
    if (!is_readable(reader())) return false;
    tail_ += read_some(reader());
    if (tail_.size() > kOutputBytes) tail_.erase(0, tail_.size() - kOutputBytes);
    return true;
  }

  std::vector<std::string> lines() const {
    std::vector<std::string> lines;
    std::istringstream text(tail_);
    for (std::string line; std::getline(text, line);) lines.push_back(line);
    if (lines.size() > kOutputLines) lines.erase(lines.begin(), lines.end() - kOutputLines);
    return lines;
  }

 private:
  HostFd reader_;
  HostFd writer_;
  std::string tail_;
};

}  // namespace

class FailureKeeper::ColdReplay {
 public:
  ColdReplay(const timeline::Setup& setup, const Finding& finding, setup::HostImage& image)
      : host(image),
        worker(runner::single_run_job(
                   setup, {.output_fd = runner::kAttachedFd, .error_fd = runner::kAttachedFd},
                   {finding.timeline, finding.outcome.checkpoints}),
               host, output.writer()) {}

  OutputTail output;
  runner::ImageHost host;
  runner::WorkerProcess worker;
};

FailureKeeper::FailureKeeper(const results::RunFolder& folder, results::Summary& summary,
                             setup::HostImage& image, OnSaved on_saved)
    : folder_(folder), summary_(summary), image_(image), on_saved_(std::move(on_saved)) {
  for (const results::Counterexample& kept : summary.counterexamples) {
    selection_.take(kept.property, kept.outcome);
  }
}

FailureKeeper::~FailureKeeper() = default;

void FailureKeeper::offer(const Finding& finding) {
  // Each worker has a shortlist of its own, but they mostly find the same.
  if (shortlist_.take(finding.outcome, finding.took_new_branch)) waiting_.push_back(finding);
  if (!replay_) start_next();
}

void FailureKeeper::start_next() {
  replay_.reset();
  if (idle()) return;
  replay_ = std::make_unique<ColdReplay>(summary_.setup, waiting_.front(), image_);
}

std::vector<int> FailureKeeper::descriptors() const {
  if (!replay_) return {};
  return {replay_->worker.fd(), replay_->output.reader()};
}

void FailureKeeper::serve() {
  if (!replay_ || replay_->output.take_some() || !is_readable(replay_->worker.fd())) return;
  const auto report = replay_->worker.serve<runner::SingleRunReport>();
  if (!report) return;
  replay_->output.take_some();

  const timeline::Outcome& found = waiting_.front().outcome;
  if (const auto difference = find_divergence(found, report->outcome)) {
    const std::string name = results::RunFolder::failure_name("diverged", 1);
    write_first(name, found, image_.manifest());
    waiting_.clear();
    throw InternalError(
        fmt::format("a failure diverged when replayed cold: {}. It is saved as {}/{}", *difference,
                    folder_.path(), name));
  }
  settle_first(replay_->host.used(),
               {.outcome = report->outcome, .output = replay_->output.lines(), .replayed = true});
  start_next();
}

void FailureKeeper::give_up() {
  replay_.reset();
  while (!idle()) settle_first(image_.manifest(), {.outcome = waiting_.front().outcome});
}

void FailureKeeper::settle_first(const timeline::Manifest& manifest,
                                 results::Counterexample counterexample) {
  for (const results::Property property : results::kProperties) {
    if (!selection_.take(property, counterexample.outcome)) continue;
    const size_t earlier =
        std::ranges::count(summary_.counterexamples, property, &results::Counterexample::property);
    counterexample.property = property;
    counterexample.replay = results::RunFolder::failure_name(info(property).file_stem, earlier + 1);
    write_first(counterexample.replay, counterexample.outcome, manifest);
    summary_.counterexamples.push_back(counterexample);
    on_saved_(counterexample);
  }
  waiting_.pop_front();
}

void FailureKeeper::write_first(const std::string& name, const timeline::Outcome& outcome,
                                const timeline::Manifest& manifest) const {
  timeline::save_replay(folder_.path() + "/" + name,
                        {summary_.setup, waiting_.front().timeline, outcome, manifest});
}

}  // namespace norn::search
