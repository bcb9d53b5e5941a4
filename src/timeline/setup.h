#pragma once

#include <string>
#include <vector>

#include "base/types.h"

namespace norn::timeline {

// How a command's standard input reaches it. Each way depends on the bytes alone, never on when
// the host delivered them.
enum class InputMode : u8 {
  kEmpty,
  kBlocks,  // A read is filled: for files.
  kLines,   // A read ends at a newline, so that a person or a coprocess gets its answer.
};

// What runs. With the host files that it reads, this is all of a timeline's input but its choices.
struct Setup {
  std::vector<std::string> arguments;
  std::vector<std::string> environment;  // NAME=VALUE
  std::string directory = "/";
  u32 uid = 0;
  u32 gid = 0;
  std::vector<u32> groups;
  u32 cpus = 4;
  u64 memory_bytes = 10 * kGiB;
  Nanos until = kNever;
  std::vector<std::string> faults;  // Those that the search may use.
  InputMode input_mode = InputMode::kEmpty;

  bool operator==(const Setup&) const = default;
};

}  // namespace norn::timeline
