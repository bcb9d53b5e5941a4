// /sys, and the cgroup in it, which sets no limits.

#include <bit>

#include "kernel/kernel.h"
#include "kernel/mm/out_of_memory.h"
#include "kernel/procfs/reports.h"
#include "kernel/procfs/trees.h"
#include "kernel/task/container.h"
#include "translator/cpuid.h"

namespace norn::kernel::procfs {
namespace {

Text every_cpu(const Query& query) { return cpu_list(all_cpus(query)) + '\n'; }
Text every_cpu_mask(const Query& query) { return cpu_mask(query, all_cpus(query)) + '\n'; }
Text this_cpu(const Query& query) { return line_of(static_cast<i64>(query.subject.index)); }
Text this_cpu_mask(const Query& query) {
  return cpu_mask(query, u64{1} << query.subject.index) + '\n';
}

std::optional<u64> next_cpu(const Query& query, u64 lowest) {
  return lowest < query.kernel().hardware.cpus ? std::optional(lowest) : std::nullopt;
}

// One of the caches that cpuid describes.
template <u32 kIndex>
struct Cache {
  static translator::CpuidResult leaf() { return translator::cpuid(4, kIndex); }
  static i64 line_bytes() { return (leaf().ebx & 0xfff) + 1; }
  static i64 ways() { return (leaf().ebx >> 22) + 1; }
  static i64 sets() { return leaf().ecx + 1; }
  static i64 level() { return leaf().eax >> 5 & 7; }

  template <i64 (*kFigure)()>
  static Text figure(const Query& /*query*/) {
    return line_of(kFigure());
  }
  static Text size(const Query& /*query*/) {
    return fmt::format("{}K\n", line_bytes() * ways() * sets() / kKiB);
  }
  static Text type(const Query& /*query*/) {
    const u32 kind = leaf().eax & 0x1f;
    return kind == 1 ? "Data\n" : kind == 2 ? "Instruction\n" : "Unified\n";
  }

  static constexpr Node kFiles[] = {
      file("coherency_line_size", figure<line_bytes>),
      file("id", this_cpu),
      file("level", figure<level>),
      file("number_of_sets", figure<sets>),
      file("shared_cpu_list", this_cpu),
      file("shared_cpu_map", this_cpu_mask),
      file("size", size),
      file("type", type),
      file("ways_of_associativity", figure<ways>),
  };
};

constexpr Node kCaches[] = {
    directory("index0", Cache<0>::kFiles),
    directory("index1", Cache<1>::kFiles),
    directory("index2", Cache<2>::kFiles),
    directory("index3", Cache<3>::kFiles),
};

// As cpuid has it, each CPU is a package of its own.
constexpr Node kTopology[] = {
    file("core_cpus", this_cpu_mask),
    file("core_cpus_list", this_cpu),
    file("core_id", "0\n"),
    file("core_siblings", this_cpu_mask),
    file("core_siblings_list", this_cpu),
    file("package_cpus", this_cpu_mask),
    file("package_cpus_list", this_cpu),
    file("physical_package_id", this_cpu),
    file("thread_siblings", this_cpu_mask),
    file("thread_siblings_list", this_cpu),
};

constexpr Node kCpuEntries[] = {
    directory("cache", kCaches),
    file("online", "1\n"),
    directory("topology", kTopology),
};
constexpr Node kCpu = directory("cpu", kCpuEntries);
constexpr Series kCpus{&kCpu, next_cpu, select_index<next_cpu>};

constexpr Node kCpuSummary[] = {
    file("isolated", "\n"),      file("kernel_max", constant<Hardware::kCpusMax - 1>),
    file("offline", "\n"),       file("online", every_cpu),
    file("possible", every_cpu), file("present", every_cpu),
};

constexpr Node kMemoryNode[] = {file("cpulist", every_cpu), file("cpumap", every_cpu_mask),
                                file("distance", "10\n")};
constexpr Node kMemoryNodes[] = {directory("node0", kMemoryNode), file("online", "0\n"),
                                 file("possible", "0\n")};

constexpr Node kClockSource[] = {file("available_clocksource", "tsc \n"),
                                 file("current_clocksource", "tsc\n")};
constexpr Node kClockSources[] = {directory("clocksource0", kClockSource)};

constexpr Node kSystem[] = {
    directory("clocksource", kClockSources),
    directory("cpu", kCpuSummary, &kCpus),
    directory("node", kMemoryNodes),
};
constexpr Node kDevices[] = {directory("system", kSystem)};

constexpr Node kTransparentHugePages[] = {
    file("defrag", "always defer defer+madvise madvise [never]\n"),
    file("enabled", "always madvise [never]\n"),
    file("hpage_pmd_size", "2097152\n"),
    file("shmem_enabled", "always within_size advise [never] deny force\n"),
};
constexpr Node kMm[] = {directory("hugepages"),
                        directory("transparent_hugepage", kTransparentHugePages)};
constexpr Node kKernel[] = {directory("mm", kMm)};
constexpr Node kFs[] = {directory("cgroup")};

constexpr Node kEntries[] = {
    directory("block"),   directory("class"),           directory("devices", kDevices),
    directory("fs", kFs), directory("kernel", kKernel),
};

Text memory_in_use(const Query& query) {
  const u64 bytes = std::min(resident_bytes(query.container), query.kernel().hardware.memory_bytes);
  return line_of(static_cast<i64>(bytes));
}

Text task_count(const Query& query) {
  return line_of(static_cast<i64>(query.container.tasks.size()));
}

Text member_processes(const Query& query) {
  std::string text;
  for (const auto& [pid, process] : query.container.processes) text += line_of(pid);
  return text;
}

constexpr Node kCgroupEntries[] = {
    file("cgroup.controllers", "cpuset cpu memory pids\n"),
    file("cgroup.procs", member_processes),
    file("cgroup.subtree_control", ""),
    file("cgroup.type", "domain\n"),
    file("cpu.max", "max 100000\n"),
    file("cpu.weight", "100\n"),
    file("cpuset.cpus", "\n"),
    file("cpuset.cpus.effective", every_cpu),
    file("cpuset.mems", "\n"),
    file("cpuset.mems.effective", "0\n"),
    file("memory.current", memory_in_use),
    file("memory.high", "max\n"),
    file("memory.low", "0\n"),
    file("memory.max", "max\n"),
    file("memory.swap.current", "0\n"),
    file("memory.swap.max", "max\n"),
    file("pids.current", task_count),
    file("pids.max", "max\n"),
};

}  // namespace

constexpr Node kSysRoot = directory("", kEntries);
constexpr Node kCgroupRoot = directory("", kCgroupEntries);

u64 all_cpus(const Query& query) { return ~u64{0} >> (64 - query.kernel().hardware.cpus); }

std::string cpu_list(u64 mask) {
  std::string text;
  while (mask != 0) {
    const int first = std::countr_zero(mask);
    const int last = first + std::countr_one(mask >> first) - 1;
    append(text, "{}{}", text.empty() ? "" : ",", first);
    if (last > first) append(text, "-{}", last);
    mask &= ~u64{1} << last;
  }
  return text;
}

std::string cpu_mask(const Query& query, u64 mask) {
  const u32 digits = (query.kernel().hardware.cpus + 3) / 4;
  if (digits <= 8) return fmt::format("{:0{}x}", mask, digits);
  return fmt::format("{:0{}x},{:08x}", mask >> 32, digits - 8, mask & UINT32_MAX);
}

}  // namespace norn::kernel::procfs
