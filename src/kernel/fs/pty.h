#pragma once

#include <map>

#include "kernel/fs/file.h"

namespace norn::kernel {

class Terminal;

// The pseudo-terminals of a container.
class PtyTable : Pinned {
 public:
  static constexpr u32 kPtysMax = 1024;
  static constexpr u32 kSlaveMajor = 136;

  explicit PtyTable(Path directory) : directory_(std::move(directory)) {}

  // `path` is the node that was opened.
  Result<FilePtr> open_master(Task& task, const Path& path, int flags);
  Result<FilePtr> open_slave(Task& task, u32 index, const Path& path, int flags);
  // Its master has been closed.
  void remove(Terminal& terminal);

 private:
  Path directory_;
  std::map<u32, Terminal*> terminals_;
};

// /dev/tty.
Result<FilePtr> open_controlling_terminal(Task& task, const Path& path, int flags);

}  // namespace norn::kernel
