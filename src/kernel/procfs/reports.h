#pragma once

#include <fmt/core.h>

#include "kernel/procfs/node.h"

// The texts that the tables of /proc name.
namespace norn::kernel::procfs {

template <class... Arguments>
void append(std::string& text, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  text += fmt::vformat(format, fmt::make_format_args(arguments...));
}

// Such as "0-3,6".
std::string cpu_list(u64 mask);
// In hexadecimal, as wide as the machine has CPUs.
std::string cpu_mask(const Query& query, u64 mask);
u64 all_cpus(const Query& query);

// A thread that can speak for the subject's memory and files. Null for a zombie.
Task* live_task(const Query& query);

// The sizes of an address space, in bytes.
struct MemorySummary {
  u64 mapped = 0;
  u64 resident = 0;
  u64 data = 0;
  u64 stack = 0;
  u64 code = 0;
  u64 libraries = 0;
};
MemorySummary summarize_memory(const Query& query);

// /proc/PID.
Text process_stat(const Query& query);
Text process_status(const Query& query);
Text process_limits(const Query& query);
Text process_schedstat(const Query& query);
Text process_statm(const Query& query);
Text process_maps(const Query& query);
Text process_smaps(const Query& query);
Text process_smaps_rollup(const Query& query);
Text process_cmdline(const Query& query);
Text process_environ(const Query& query);
Text process_auxv(const Query& query);
Result<FilePtr> open_process_memory(const Query& query, const Path& path, int flags);
Text process_mounts(const Query& query);
Text process_mountinfo(const Query& query);
extern const Series kProcesses;
extern const Node kInitEntries[13];

}  // namespace norn::kernel::procfs
