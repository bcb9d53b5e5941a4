#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "kernel/fs/file.h"

// /proc and /sys are constant tables of nodes, whose content is computed when it is asked for.
namespace norn::kernel {

class Kernel;
class Process;
struct Container;

namespace procfs {

// What the numbers along a node's path have selected.
struct Subject {
  Pid pid = 0;
  Pid tid = 0;
  bool one_thread = false;  // Figures are those of the thread, and not of its whole process.
  u64 index = 0;            // A descriptor, a CPU or a report.
};

// A subject that still exists, and who asks about it.
struct Query {
  Task& reader;
  Container& container;
  Subject subject;
  Process* process = nullptr;  // Set under /proc/PID.
  Task* task = nullptr;        // Null for a zombie.

  Kernel& kernel() const;
};

using Text = Result<std::string>;
struct Node;

// The entries of a directory that are named by numbers.
struct Series {
  const Node* node = nullptr;  // What each one is. Its name is the prefix of theirs.
  // The first member from `lowest` on.
  std::optional<u64> (*next)(const Query&, u64 lowest) = nullptr;
  // Makes a member the subject. False if `number` names none.
  bool (*select)(const Query&, u64 number, Subject&) = nullptr;
  // If set, the members are called by these names instead.
  std::span<const std::string_view> (*names)() = nullptr;
  u32 (*count_directories)(const Query&) = nullptr;
};

struct Node {
  std::string_view name;
  u32 mode = S_IFREG | 0444;
  bool is_private = false;  // Only for those who could trace the process.

  // A file's content or a link's target: one of the two.
  std::string_view fixed;
  Text (*text)(const Query&) = nullptr;
  Status (*write)(const Query&, std::string_view) = nullptr;
  Result<FilePtr> (*open)(const Query&, const Path&, int flags) = nullptr;
  Result<Path> (*jump)(const Query&) = nullptr;

  const Node* children = nullptr;
  size_t child_count = 0;
  const Series* series = nullptr;

  constexpr Node guarded(u32 permissions) const {
    Node node = *this;
    node.mode = (mode & S_IFMT) | permissions;
    node.is_private = true;
    return node;
  }
};

constexpr Node file(std::string_view name, std::string_view content) {
  return {.name = name, .fixed = content};
}
constexpr Node file(std::string_view name, Text (*text)(const Query&),
                    Status (*write)(const Query&, std::string_view) = nullptr) {
  const u32 mode = S_IFREG | (write == nullptr ? 0444 : 0644);
  return {.name = name, .mode = mode, .text = text, .write = write};
}
constexpr Node link(std::string_view name, std::string_view target) {
  return {.name = name, .mode = S_IFLNK | 0777, .fixed = target};
}
constexpr Node link(std::string_view name, Text (*target)(const Query&),
                    Result<Path> (*jump)(const Query&) = nullptr) {
  return {.name = name, .mode = S_IFLNK | 0777, .text = target, .jump = jump};
}
constexpr Node directory(std::string_view name, std::span<const Node> children = {},
                         const Series* series = nullptr) {
  return {.name = name,
          .mode = S_IFDIR | 0555,
          .children = children.data(),
          .child_count = children.size(),
          .series = series};
}

// The text of a number, with its newline.
std::string line_of(i64 number);
template <i64 kNumber>
Text constant(const Query& /*query*/) {
  return line_of(kNumber);
}

// A `select` for a series whose members are just what `kNext` gives.
template <std::optional<u64> (*kNext)(const Query&, u64)>
bool select_index(const Query& query, u64 number, Subject& subject) {
  subject.index = number;
  return kNext(query, number) == number;
}

}  // namespace procfs
}  // namespace norn::kernel
