#include "cli/search_display.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/text.h"
#include "cli/watched_run.h"
#include "results/describe.h"
#include "results/selection.h"
#include "setup/command.h"

namespace norn::cli {
namespace {

// In a log, each progress line stays.
constexpr Nanos kLogPeriod = 5 * kSecond;

bool can_redraw() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && terminal != nullptr && std::string_view(terminal) != "dumb";
}

std::string counted(u64 count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string listed(const std::vector<std::string>& names) {
  return names.empty() ? "none" : shell_words(names);
}

std::string verdict_line(const results::Summary& summary, results::Property property) {
  const results::Tally::Counts& counts = summary.tally.counts[property];
  const std::string_view name = info(property).name;
  if (!summary.fails(property)) {
    return fmt::format("  passed   {} ({})\n", name, counted(counts.examples, "timeline"));
  }
  return fmt::format("  {:8} {} ({} of {}, the first after {:.2f}s)\n",
                     summary.ignored[property] ? "ignored" : "FAILED", name, counts.counterexamples,
                     counted(summary.tally.timelines, "timeline"),
                     summary.first_failure_wall_seconds[property].value_or(0));
}

}  // namespace

SearchDisplay::SearchDisplay(const results::Summary& summary, std::string run_folder)
    : summary_(summary), run_folder_(std::move(run_folder)), on_terminal_(can_redraw()) {}

void SearchDisplay::begin(const search::Budget& budget) const {
  const timeline::Setup& setup = summary_.setup;
  notice(fmt::format("searching with seed {} on {}; faults on: {}; off: {}", summary_.seed,
                     counted(budget.workers, "worker"), listed(setup.faults),
                     listed(setup::faults_off(setup.faults))));
  if (const std::string_view hint = setup::build_tool_hint(setup.arguments); !hint.empty()) {
    notice(fmt::format("{} is a build tool, so the search will be spent on the build: {}",
                       setup.arguments[0], hint));
  }
}

std::string SearchDisplay::counts() const {
  const u64 timelines = summary_.tally.timelines;
  return fmt::format("{} in {:.1f}s ({:.0f} a second)", counted(timelines, "timeline"),
                     summary_.wall_seconds, static_cast<double>(timelines) / summary_.wall_seconds);
}

void SearchDisplay::progress() {
  const std::string line = fmt::format("{}, {} edges, {} failing", counts(), summary_.edges_covered,
                                       summary_.tally.failing_timelines);
  if (on_terminal_) {
    // With wrapping off meanwhile, a narrow terminal still shows one line.
    write_all(STDERR_FILENO, fmt::format("\r\x1b[?7lnorn: {}\x1b[K\x1b[?7h", line));
    progress_showing_ = true;
  } else if (since_progress_.lap(kLogPeriod)) {
    notice(line);
  }
}

void SearchDisplay::erase_progress() {
  if (std::exchange(progress_showing_, false)) write_all(STDERR_FILENO, "\r\x1b[K");
}

void SearchDisplay::print(const std::string& text) {
  erase_progress();
  write_all(STDOUT_FILENO, text);
}

void SearchDisplay::failed_without_faults() {
  erase_progress();
  notice("the command fails even without faults, in the very first timeline");
}

void SearchDisplay::saved(const results::Counterexample& counterexample) {
  const results::Property property = counterexample.property;
  if (summary_.ignored[property]) return;
  const std::vector<std::string> lines = describe(counterexample, run_folder_);
  const std::string_view name = info(property).name;
  if (kinds_shown_.emplace(property, failure_kind(property, counterexample.outcome)).second) {
    print(fmt::format("FAILED: {}\n{}", name, results::indented(lines, "  ")));
  } else {
    print(fmt::format("FAILED in the same way: {}\n  {}\n", name, lines.back()));
  }
}

void SearchDisplay::end() {
  const bool cancelled = summary_.status == results::Summary::Status::kCancelled;
  std::string text = fmt::format("{} {}\n", cancelled ? "Cancelled after" : "Searched", counts());
  if (summary_.tally.timelines == 0) {
    text += "  inconclusive: no timeline finished; raise --duration, or lower --until\n";
  } else {
    for (const results::Property property : results::kProperties) {
      text += verdict_line(summary_, property);
    }
  }
  const std::string folder = printable(shell_word(run_folder_));
  text += fmt::format("Results: {}/results.json\n", folder);
  if (cancelled) text += fmt::format("To go on: norn test --resume {}\n", folder);
  print(text);
  mention_unsupported(summary_.tally.unsupported_list());
}

}  // namespace norn::cli
