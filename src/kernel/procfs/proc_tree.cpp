// The top of /proc: the files about the whole machine.

#include "kernel/ipc/services.h"
#include "kernel/kernel.h"
#include "kernel/mm/out_of_memory.h"
#include "kernel/procfs/reports.h"
#include "kernel/procfs/sysctl.h"
#include "kernel/procfs/trees.h"
#include "kernel/task/container.h"
#include "kernel/task/task.h"
#include "translator/cpuid.h"
#include "translator/translator.h"

namespace norn::kernel::procfs {
namespace {

u32 count_runnable(const Container& container) {
  return std::ranges::count_if(container.tasks, [](const auto& entry) {
    return entry.second->state == Task::State::kRunnable;
  });
}

// An instruction takes a nanosecond. Adding up processes instead would lose the time of orphans.
Nanos busy_time(const Kernel& kernel) { return static_cast<Nanos>(kernel.instructions); }

Text cpuinfo(const Query& query) {
  std::string brand;
  for (u32 leaf = 0x8000'0002; leaf <= 0x8000'0004; ++leaf) {
    const translator::CpuidResult part = translator::cpuid(leaf, 0);
    brand.append(reinterpret_cast<const char*>(&part), sizeof part);
  }
  brand.resize(std::min(brand.size(), brand.find('\0')));
  const u32 signature = translator::cpuid(1, 0).eax;

  std::string text;
  for (u32 cpu = 0; cpu < query.kernel().hardware.cpus; ++cpu) {
    append(text,
           "processor\t: {0}\nvendor_id\t: GenuineIntel\ncpu family\t: {1}\nmodel\t\t: {2}\n"
           "model name\t: {3}\nstepping\t: {4}\nmicrocode\t: 0x1\ncpu MHz\t\t: 1000.000\n"
           "cache size\t: 16384 KB\nphysical id\t: {0}\nsiblings\t: 1\ncore id\t\t: 0\n"
           "cpu cores\t: 1\napicid\t\t: {0}\ninitial apicid\t: {0}\nfpu\t\t: yes\n"
           "fpu_exception\t: yes\ncpuid level\t: {5}\nwp\t\t: yes\nflags\t\t: {6}\nbugs\t\t:\n"
           "bogomips\t: 2000.00\nclflush size\t: 64\ncache_alignment\t: 64\n"
           "address sizes\t: 46 bits physical, 48 bits virtual\npower management:\n\n",
           cpu, signature >> 8 & 0xf, (signature >> 4 & 0xf) | (signature >> 12 & 0xf0), brand,
           signature & 0xf, translator::cpuid(0, 0).eax, translator::cpu_flag_names());
  }
  return text;
}

Text meminfo(const Query& query) {
  const Kernel& kernel = query.kernel();
  const u64 total = kernel.hardware.memory_bytes;
  const u64 used = used_memory_bytes(kernel);
  const std::pair<std::string_view, u64> rows[] = {
      {"MemTotal:", total},
      {"MemFree:", total - used},
      {"MemAvailable:", total - used},
      {"Buffers:", 0},
      {"Cached:", 0},
      {"SwapCached:", 0},
      {"Active:", used},
      {"Inactive:", 0},
      {"Active(anon):", used},
      {"Inactive(anon):", 0},
      {"Active(file):", 0},
      {"Inactive(file):", 0},
      {"Unevictable:", 0},
      {"Mlocked:", 0},
      {"SwapTotal:", 0},
      {"SwapFree:", 0},
      {"Dirty:", 0},
      {"Writeback:", 0},
      {"AnonPages:", used},
      {"Mapped:", 0},
      {"Shmem:", 0},
      {"Slab:", 0},
      {"SReclaimable:", 0},
      {"SUnreclaim:", 0},
      {"KernelStack:", 0},
      {"PageTables:", 0},
      {"CommitLimit:", total / 2},
      {"Committed_AS:", kernel.data_bytes},
      {"AnonHugePages:", 0},
  };
  std::string text;
  for (const auto& [label, bytes] : rows) append(text, "{:16}{:8} kB\n", label, bytes / kKiB);
  return text +
         "HugePages_Total:       0\nHugePages_Free:        0\nHugePages_Rsvd:        0\n"
         "HugePages_Surp:        0\nHugepagesize:       2048 kB\nHugetlb:               0 kB\n";
}

Text vmstat(const Query& query) {
  const u64 used = used_memory_bytes(query.kernel());
  return fmt::format(
      "nr_free_pages {}\nnr_anon_pages {}\nnr_dirty 0\npgpgin 0\npgpgout 0\npswpin 0\npswpout 0\n"
      "pgfault 0\npgmajfault 0\noom_kill 0\n",
      (query.kernel().hardware.memory_bytes - used) / kPageSize, used / kPageSize);
}

// Work is shown as spread evenly over the CPUs.
Text statistics(const Query& query) {
  const Kernel& kernel = query.kernel();
  const u32 cpus = kernel.hardware.cpus;
  const Nanos idle = kernel.clock.monotonic() * cpus - busy_time(kernel);
  std::string text;
  const auto append_times = [&](Nanos unit) {
    append(text, " {} 0 0 {} 0 0 0 0 0 0\n", busy_time(kernel) / unit, idle / unit);
  };
  text += "cpu ";
  append_times(kClockTick);
  for (u32 cpu = 0; cpu < cpus; ++cpu) {
    append(text, "cpu{}", cpu);
    append_times(kClockTick * cpus);
  }
  append(text,
         "intr 0\nctxt {}\nbtime {}\nprocesses {}\nprocs_running {}\nprocs_blocked 0\n"
         "softirq 0 0 0 0 0 0 0 0 0 0 0\n",
         kernel.context_switches, (Clock::kEpoch - Clock::kUptime) / kSecond, kernel.tasks_created,
         count_runnable(query.container));
  return text;
}

Text uptime(const Query& query) {
  const Kernel& kernel = query.kernel();
  const i64 up = kernel.clock.monotonic() / kClockTick;
  const i64 idle = up * kernel.hardware.cpus - busy_time(kernel) / kClockTick;
  return fmt::format("{}.{:02} {}.{:02}\n", up / 100, up % 100, idle / 100, idle % 100);
}

Text loadavg(const Query& query) {
  return fmt::format("0.00 0.00 0.00 {}/{} {}\n", count_runnable(query.container),
                     query.container.tasks.size(), query.container.last_pid);
}

Text version(const Query& /*query*/) {
  return fmt::format("Linux version {} (norn@norn) (norn) {}\n", kRelease, kVersion);
}

Text filesystems(const Query& /*query*/) {
  std::string text;
  for (const auto* type : {&kSysFs, &kTmpFs, &kProcFs, &kCgroupFs, &kDevPtsFs, &kOverlayFs}) {
    append(text, "nodev\t{}\n", type->name);
  }
  return text;
}

Text self(const Query& query) { return std::to_string(query.reader.process().pid); }

Text thread_self(const Query& query) {
  return fmt::format("{}/task/{}", query.reader.process().pid, query.reader.tid);
}

constexpr Node kSysVIpc[] = {
    file("msg",
         [](const Query& query) -> Text { return describe_ipc(*query.container.ipc, "msg"); }),
    file("sem",
         [](const Query& query) -> Text { return describe_ipc(*query.container.ipc, "sem"); }),
    file("shm",
         [](const Query& query) -> Text { return describe_ipc(*query.container.ipc, "shm"); }),
};

constexpr Node kTty[] = {
    file("drivers",
         "/dev/tty             /dev/tty        5       0 system:/dev/tty\n"
         "/dev/ptmx            /dev/ptmx       5       2 system\n"
         "pty_slave            /dev/pts      136 0-1048575 pty:slave\n"
         "pty_master           /dev/ptm      128 0-1048575 pty:master\n"),
};

constexpr Node kEntries[] = {
    file("cgroups",
         "#subsys_name\thierarchy\tnum_cgroups\tenabled\n"
         "cpuset\t0\t1\t1\ncpu\t0\t1\t1\ncpuacct\t0\t1\t1\nmemory\t0\t1\t1\npids\t0\t1\t1\n"),
    file("cmdline", "quiet\n"),
    file("cpuinfo", cpuinfo),
    file("devices",
         "Character devices:\n  1 mem\n  5 /dev/tty\n  5 /dev/ptmx\n128 ptm\n136 pts\n\n"
         "Block devices:\n"),
    file("diskstats", ""),
    file("filesystems", filesystems),
    file("loadavg", loadavg),
    file("meminfo", meminfo),
    link("mounts", "self/mounts"),
    link("net", "self/net"),
    file("partitions", "major minor  #blocks  name\n\n"),
    link("self", self),
    file("stat", statistics),
    file("swaps", "Filename\t\t\t\tType\t\tSize\t\tUsed\t\tPriority\n"),
    directory("sys", kSysctls),
    directory("sysvipc", kSysVIpc),
    link("thread-self", thread_self),
    directory("tty", kTty),
    file("uptime", uptime),
    file("version", version),
    file("vmstat", vmstat),
    directory("1", kInitEntries),
};

}  // namespace

constexpr Node kProcRoot = directory("", kEntries, &kProcesses);

}  // namespace norn::kernel::procfs
