#include "cli/options.h"

#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "cli/units.h"
#include "timeline/replay_file.h"
#include "timeline/sealed_file.h"

namespace norn::cli {
namespace {

using Words = std::span<const std::string>;

constexpr u32 kWorkersMax = 1024;
constexpr u32 kSnapshotChecksMax = 100'000;

// Parts of the command line that are reserved, and refused by name.
constexpr std::string_view kLaterCommands[] = {"check", "explain", "debug",  "retest",
                                               "pack",  "logs",    "report", "runs",
                                               "serve", "worker",  "faults"};
constexpr std::string_view kLaterOptions[] = {"--export",
                                              "--recover",
                                              "--images",
                                              "--offline",
                                              "--setup-timeout",
                                              "--setup-when-healthy",
                                              "--fault-exclusions",
                                              "--wait-for-setup",
                                              "--filter-logs-matching",
                                              "--filter-source-matching"};

constexpr std::string_view kHelp =
    R"(norn runs Linux programs in a deterministic simulation, searches their possible
futures for failures, and replays any of them exactly.

Usage:
  norn test [OPTIONS] -- COMMAND [ARG...]   Search for a timeline in which COMMAND fails
  norn replay [OPTIONS] FILE.norn           Run a saved timeline again
  norn exec [OPTIONS] -- COMMAND [ARG...]   Run one timeline, as if COMMAND ran directly
  norn --version

`norn test --help` and the like list the options.
)";

constexpr std::string_view kVerdictStatuses =
    "Exit status: 0 no property fails, 1 one does, 2 a wrong call or a missing input,\n"
    "3 norn failed or a replay diverged, 4 no timeline finished.";

// The options of one command.
class Parser {
 public:
  Parser(std::string name, std::string_view operands, const std::string& description,
         std::string_view footer)
      : name_(std::move(name)), app_(description, "norn " + name_) {
    app_.allow_extras();
    app_.footer(std::string(footer));
    usage_ = fmt::format("Usage: norn {} [OPTIONS] {}", name_, operands);
  }

  // The last one given counts, so that a script's options can be overridden.
  template <class Take>
  void value(const std::string& option, const char* type, const std::string& help, Take take) {
    const auto call = [option, take](const std::string& text) {
      if (text.empty()) throw UserError(fmt::format("{} needs a value", option));
      take(option, text);
    };
    app_.add_option_function<std::string>(option, call, help)->type_name(type)->take_last();
  }

  void text(const std::string& option, const char* type, const std::string& help, auto& out) {
    value(option, type, help, [&out](auto, auto text) { out = text; });
  }

  void number(const std::string& option, const std::string& help, auto& out, u64 low, u64 high) {
    value(option, "N", help,
          [&out, low, high](auto name, auto text) { out = parse_number(name, text, low, high); });
  }

  void repeated(const std::string& option, const char* type, const std::string& help,
                std::vector<std::string>& out) {
    app_.add_option(option, out, help)->type_name(type)->allow_extra_args(false);
  }

  void flag(const std::string& option, const std::string& help, bool& out) {
    app_.add_flag(option, out, help);
  }

  // Returns the help, if that was asked for.
  std::optional<Printout> parse(Words words) {
    std::vector<std::string> reversed(words.rbegin(), words.rend());
    try {
      app_.parse(reversed);
    } catch (const CLI::CallForHelp&) {
      return help();
    } catch (const CLI::ParseError& error) {
      throw UserError(error.what());
    }
    operands_ = app_.remaining();
    if (!operands_.empty() && operands_[0].starts_with('-')) refuse_option(operands_[0]);
    return std::nullopt;
  }

  const std::vector<std::string>& operands() const { return operands_; }

  [[noreturn]] void refuse_option(const std::string& word) const {
    const std::string option = word.substr(0, word.find('='));
    if (std::ranges::count(kLaterOptions, option) != 0) {
      throw UserError(fmt::format("{} is not available in this version", option));
    }
    throw UserError(fmt::format("{0} has no option {1}; see `norn {0} --help`", name_, option));
  }

 private:
  Printout help() const {
    const CLI::Formatter formatter;
    return {fmt::format("{}\n\n{}\n{}\n{}\n", app_.get_description(), usage_,
                        formatter.make_groups(&app_, CLI::AppFormatMode::Normal),
                        app_.get_footer())};
  }

  std::string name_;
  CLI::App app_;
  std::string usage_;
  std::vector<std::string> operands_;
};

void add_target_options(Parser& parser, TargetOptions& target) {
  parser.repeated("-e", "NAME[=VALUE]", "Set a variable; only PATH, HOME and LANG are inherited",
                  target.variables);
  parser.number("--seed", "The source of all choices (exec: 0; test: random)", target.seed, 0,
                UINT64_MAX);
  parser.number("--cpus", "The processors that guests see (4)", target.cpus, 1, timeline::kCpusMax);
  parser.value("--memory", "SIZE", "The memory that guests see (10G)", [&](auto name, auto text) {
    target.memory_bytes = parse_size(name, text);
    if (target.memory_bytes < timeline::kMemoryBytesMin ||
        target.memory_bytes > timeline::kMemoryBytesMax) {
      throw UserError(fmt::format("--memory needs a size from 1M to 64T, not '{}'", text));
    }
  });
  parser.value("--until", "TIME", "A timeline's limit in virtual time (exec: none; test: 15m)",
               [&](auto name, auto text) { target.until = parse_time(name, text); });
  parser.text("--faults", "SPEC", "LEVEL[,+FAULT][,-FAULT] (exec: none; test: legacy)",
              target.faults);
}

void add_watch_options(Parser& parser, WatchOptions& watch) {
  parser.text("--stats", "FILE", "Write the digest and counts as JSON", watch.stats);
  parser.flag("--strace", "Print each system call on standard error", watch.strace);
  parser.flag("--coverage", "Count the branch directions taken, for --stats", watch.coverage);
  parser.number("--check-snapshots", "Check that N snapshots all lead to the same end",
                watch.snapshots_to_check, 1, kSnapshotChecksMax);
}

// Parses "OPTIONS -- COMMAND...".
std::optional<Printout> parse_with_target(Parser& parser, Words words, TargetOptions& target) {
  const auto dashes = std::ranges::find(words, "--");
  if (auto help = parser.parse({words.begin(), dashes})) return help;
  if (dashes != words.end()) target.command.assign(dashes + 1, words.end());
  if (parser.operands().empty()) return std::nullopt;

  const std::string& operand = parser.operands()[0];
  if (dashes != words.end()) throw UserError(fmt::format("unexpected '{}' before --", operand));
  if (CLI::ExistingDirectory(operand).empty()) {
    throw UserError(fmt::format(
        "{} is a folder, and Compose setups are not available in this version", operand));
  }
  throw UserError(fmt::format("put the command after two dashes: -- {}", shell_word(operand)));
}

Invocation parse_exec(Words words) {
  ExecOptions options;
  Parser parser("exec", "-- COMMAND [ARG...]",
                "Run one timeline, passing standard input, output and error through.",
                "Exit status: the command's; 128+N after signal N, 124 at --until or on a\n"
                "deadlock, 125 for norn's own errors, 126 and 127 as in a shell.");
  add_target_options(parser, options.target);
  add_watch_options(parser, options.watch);
  parser.text("--save", "FILE.norn", "Save the timeline, for `norn replay`", options.save);
  if (auto help = parse_with_target(parser, words, options.target)) return *help;
  if (options.target.command.empty()) throw UserError("exec needs a command: norn exec -- COMMAND");
  return options;
}

Invocation parse_test(Words words) {
  TestOptions options;
  Parser parser("test", "-- COMMAND [ARG...]",
                "Search for timelines in which the command crashes, hangs or exits non-zero.",
                kVerdictStatuses);
  add_target_options(parser, options.target);
  parser.value("--duration", "TIME", "Wall time to search (1m, or no limit with --timelines)",
               [&](auto name, auto text) { options.duration = parse_time(name, text, kMinute); });
  parser.number("--timelines", "Stop after N timelines", options.timelines, 1, INT64_MAX);
  parser.number("--workers", "Search on N cores (all that are allowed)", options.workers, 1,
                kWorkersMax);
  parser.flag("--stop-on-failure", "Stop at the first failure", options.stop_on_failure);
  parser.text("--out", "RUN", "The folder for results (new, under .norn/runs)", options.out);
  parser.text("--resume", "RUN", "Continue a run; the command may be left out", options.resume);
  parser.text("--junit", "FILE", "Write a JUnit report", options.junit);
  parser.repeated("--ignore-property", "RE", "Let properties whose name matches fail",
                  options.ignored_properties);
  parser.value("--max-disk", "SIZE", "The most that RUN may hold (2G)",
               [&](auto name, auto text) { options.disk_bytes_max = parse_size(name, text); });
  if (auto help = parse_with_target(parser, words, options.target)) return *help;
  if (options.target.command.empty() && options.resume.empty()) {
    throw UserError("test needs a command: norn test -- COMMAND");
  }
  return options;
}

Invocation parse_replay(Words words) {
  ReplayOptions options;
  Parser parser("replay", "FILE.norn", "Run a saved timeline again, with all its output.",
                kVerdictStatuses);
  add_watch_options(parser, options.watch);
  if (auto help = parser.parse(words)) return *help;
  for (const std::string& operand : parser.operands()) {
    if (operand.starts_with('-')) parser.refuse_option(operand);
  }
  if (parser.operands().size() != 1)
    throw UserError("replay needs one file: norn replay FILE.norn");
  options.file = parser.operands()[0];
  return options;
}

}  // namespace

Invocation parse_command_line(Words words) {
  if (words.empty()) throw UserError("name a command: test, replay or exec; see `norn --help`");
  const std::string& command = words[0];
  if (command == "exec") return parse_exec(words.subspan(1));
  if (command == "test") return parse_test(words.subspan(1));
  if (command == "replay") return parse_replay(words.subspan(1));
  if (command == "--help" || command == "-h" || command == "help") {
    return Printout{std::string(kHelp)};
  }
  if (command == "--version") {
    return Printout{fmt::format("norn {} (file format {}, simulation {})\n", NORN_VERSION,
                                timeline::kFormatVersion, timeline::kSimulationVersion)};
  }
  if (std::ranges::count(kLaterCommands, command) != 0) {
    throw UserError(fmt::format("`norn {}` is not available in this version", command));
  }
  throw UserError(fmt::format("there is no command '{}'; see `norn --help`", command));
}

}  // namespace norn::cli
