#pragma once

#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/types.h"

namespace norn::cli {

// What runs. An option that was not given is empty, since its default depends on the command.
struct TargetOptions {
  std::vector<std::string> command;
  std::vector<std::string> variables;
  std::optional<u64> seed;
  std::optional<u32> cpus;
  std::optional<u64> memory_bytes;
  std::optional<Nanos> until;
  std::optional<std::string> faults;
};

// How to watch a single timeline.
struct WatchOptions {
  std::string stats;
  bool coverage = false;
  bool strace = false;
  u32 snapshots_to_check = 0;
};

struct ExecOptions {
  TargetOptions target;
  WatchOptions watch;
  std::string save;
};

struct TestOptions {
  TargetOptions target;
  std::optional<Nanos> duration;
  std::optional<u64> timelines;
  std::optional<u32> workers;
  bool stop_on_failure = false;
  std::string out;
  std::string resume;
  std::string junit;
  std::vector<std::string> ignored_properties;
  u64 disk_bytes_max = 2 * kGiB;
};

struct ReplayOptions {
  std::string file;
  WatchOptions watch;
};

// The answer to --help or --version.
struct Printout {
  std::string text;
};

using Invocation = std::variant<ExecOptions, TestOptions, ReplayOptions, Printout>;

// `words` follow the program's name. Throws UserError.
Invocation parse_command_line(std::span<const std::string> words);

}  // namespace norn::cli
