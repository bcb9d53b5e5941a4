#include "results/describe.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace norn::results {
namespace {

using End = timeline::Outcome::End;
using Lines = std::vector<std::string>;

// A template's name can fill a screen, and its start says enough.
constexpr size_t kSymbolBytesShown = 64;

timeline::Frame abridged(timeline::Frame frame) {
  if (frame.symbol.size() > kSymbolBytesShown) {
    frame.symbol = frame.symbol.substr(0, kSymbolBytesShown) + "...";
  }
  frame.module.erase(0, frame.module.rfind('/') + 1);
  return frame;
}

void add_stack(Lines& lines, const timeline::ThreadReport& thread, std::string_view indent) {
  for (const timeline::Frame& frame : thread.stack) {
    lines.push_back(fmt::format("{}at {}", indent, describe(abridged(frame))));
  }
}

Lines describe_crashes(std::span<const timeline::Crash> crashes) {
  Lines lines;
  for (const timeline::Crash& crash : crashes) {
    lines.push_back(fmt::format("{} (pid {}, thread {}) died of {} at {:.6f}s",
                                printable(crash.thread.name), crash.thread.pid, crash.thread.tid,
                                signal_name(crash.signal), to_seconds(crash.time)));
    add_stack(lines, crash.thread, "  ");
  }
  return lines;
}

// Threads of one process that wait in the same place share an entry.
Lines describe_hang(const timeline::Outcome& outcome) {
  Lines lines = {fmt::format("{} at {:.6f}s",
                             outcome.end == End::kDeadlock ? "deadlock: no thread can ever wake"
                                                           : "the command had not finished",
                             to_seconds(outcome.time))};
  const std::vector<timeline::ThreadReport>& threads = outcome.threads;
  for (auto thread = threads.begin(); thread != threads.end(); ++thread) {
    const auto is_alike = [&](const timeline::ThreadReport& other) {
      return other.pid == thread->pid && other.state == thread->state &&
             other.stack == thread->stack;
    };
    if (std::any_of(threads.begin(), thread, is_alike)) continue;
    const auto others = std::count_if(thread + 1, threads.end(), is_alike);
    lines.push_back(fmt::format(
        "  {} (pid {}, thread {}{}): {}", printable(thread->name), thread->pid, thread->tid,
        others > 0 ? fmt::format(" and {} more", others) : "", printable(thread->state)));
    add_stack(lines, *thread, "    ");
  }
  return lines;
}

std::string describe_exit(const timeline::Outcome& outcome) {
  const std::string how = outcome.end == End::kKilled
                              ? "was killed by " + signal_name(outcome.status)
                              : fmt::format("exited with status {}", outcome.status);
  return fmt::format("the command {} at {:.6f}s", how, to_seconds(outcome.time));
}

}  // namespace

double to_seconds(Nanos time) { return static_cast<double>(time) / kSecond; }

std::string describe(const timeline::Frame& frame) {
  const std::string place =
      !frame.source.empty()
          ? frame.source
          : fmt::format("{}{}{:#x}", frame.module, frame.module.empty() ? "" : "+", frame.offset);
  return printable(frame.symbol.empty() ? place : fmt::format("{} ({})", frame.symbol, place));
}

std::string describe(std::span<const timeline::Unsupported> calls) {
  std::string text;
  for (const auto& [what, count] : calls) {
    text += fmt::format("{}{}{}", text.empty() ? "" : ", ", printable(what),
                        count > 1 ? fmt::format(" ({} times)", count) : "");
  }
  return text;
}

Lines describe_failure(Property property, const timeline::Outcome& outcome) {
  Lines lines = property == Property::kNoCrashes        ? describe_crashes(outcome.crashes)
                : property == Property::kCommandsFinish ? describe_hang(outcome)
                                                        : Lines{describe_exit(outcome)};
  if (!outcome.unsupported.empty()) {
    lines.push_back("this may be norn's fault, as it follows unsupported calls: " +
                    describe(outcome.unsupported));
  }
  return lines;
}

Lines describe(const Counterexample& counterexample, const std::string& run_folder) {
  Lines lines = describe_failure(counterexample.property, counterexample.outcome);
  for (const std::string& line : counterexample.output) lines.push_back("| " + printable(line));
  lines.push_back("replay: norn replay " +
                  printable(shell_word(run_folder + "/" + counterexample.replay)));
  return lines;
}

std::string indented(std::span<const std::string> lines, std::string_view indent) {
  std::string text;
  for (const std::string& line : lines) text += fmt::format("{}{}\n", indent, line);
  return text;
}

}  // namespace norn::results
