// What ps and top read of a process.

#include <sched.h>

#include "kernel/fs/fd_table.h"
#include "kernel/fs/inode.h"
#include "kernel/fs/mount.h"
#include "kernel/fs/terminal.h"
#include "kernel/mm/address_space.h"
#include "kernel/procfs/reports.h"
#include "kernel/task/task.h"

namespace norn::kernel::procfs {
namespace {

std::string_view state_of(const Query& query) {
  if (query.task == nullptr) return "Z (zombie)";
  if (query.task == &query.reader) return "R (running)";
  if (query.process->stopped || query.task->state == Task::State::kStopped) return "T (stopped)";
  return query.task->state == Task::State::kSleeping ? "S (sleeping)" : "R (running)";
}

const std::string& name_of(const Query& query) {
  return query.task != nullptr ? query.task->name : query.process->name();
}

CpuUsage usage_of(const Query& query) {
  return query.subject.one_thread && query.task != nullptr ? query.task->usage
                                                           : query.process->usage();
}

// A first thread that has exited is counted for as long as the process is there.
size_t thread_count(const Process& process) {
  const bool leader_lives = !process.tasks.empty() && process.tasks.front()->tid == process.pid;
  return process.tasks.size() + (leader_lives ? 0 : 1);
}

struct SignalSummary {
  SignalSet pending = 0;
  SignalSet blocked = 0;
  SignalSet ignored = 0;
  SignalSet caught = 0;
};

SignalSummary summarize_signals(const Query& query) {
  SignalSummary signals;
  if (query.task != nullptr) {
    signals.pending = query.task->signals.pending.set();
    signals.blocked = query.task->signals.blocked;
  }
  for (int signal = 1; query.process->actions && signal <= kSignalMax; ++signal) {
    const u64 handler = (*query.process->actions)[signal].handler;
    if (handler == SignalAction::kDefault) continue;
    (handler == SignalAction::kIgnore ? signals.ignored : signals.caught) |= signal_bit(signal);
  }
  return signals;
}

void append_identity(std::string& text, const Query& query) {
  const Process& process = *query.process;
  const Credentials& credentials =
      query.task != nullptr ? query.task->credentials : process.credentials();
  text += "Name:\t";
  for (const char character : name_of(query)) {
    text += character == '\n' ? "\\n" : character == '\\' ? "\\\\" : std::string(1, character);
  }
  const Task* task = live_task(query);
  if (task != nullptr) append(text, "\nUmask:\t{:04o}", task->fs().umask);
  append(text, "\nState:\t{}\nTgid:\t{}\nNgid:\t0\nPid:\t{}\nPPid:\t{}\nTracerPid:\t0\n",
         state_of(query), process.pid, query.subject.tid, process.parent_pid());
  for (const auto& [label, ids] : {std::pair("Uid", credentials.uid), {"Gid", credentials.gid}}) {
    append(text, "{}:\t{}\t{}\t{}\t{}\n", label, ids.real, ids.effective, ids.saved, ids.fs);
  }
  append(text, "FDSize:\t{}\nGroups:\t",
         task != nullptr ? align_up(task->files().size() + 1, 64) : 0);
  for (const Gid group : credentials.groups) append(text, "{} ", group);
  append(text, "{}\nNStgid:\t{}\nNSpid:\t{}\nNSpgid:\t{}\nNSsid:\t{}\n",
         credentials.groups.empty() ? " " : "", process.pid, query.subject.tid, process.group,
         process.session->id);
}

void append_memory(std::string& text, const Query& query) {
  if (live_task(query) == nullptr) return;
  const MemorySummary memory = summarize_memory(query);
  const std::pair<std::string_view, u64> rows[] = {
      {"VmPeak", memory.mapped},
      {"VmSize", memory.mapped},
      {"VmLck", 0},
      {"VmPin", 0},
      {"VmHWM", memory.resident},
      {"VmRSS", memory.resident},
      {"RssAnon", memory.resident},
      {"RssFile", 0},
      {"RssShmem", 0},
      {"VmData", memory.data},
      {"VmStk", memory.stack},
      {"VmExe", memory.code},
      {"VmLib", memory.libraries},
      {"VmPTE", page_up(memory.resident / 512)},
      {"VmSwap", 0},
      {"HugetlbPages", 0},
  };
  for (const auto& [label, bytes] : rows) append(text, "{}:\t{:8} kB\n", label, bytes / kKiB);
  append(text, "CoreDumping:\t0\nTHP_enabled:\t{:d}\n", !query.process->huge_pages_disabled);
}

void append_signals_and_capabilities(std::string& text, const Query& query) {
  const Process& process = *query.process;
  const Credentials& credentials =
      query.task != nullptr ? query.task->credentials : process.credentials();
  const SignalSummary signals = summarize_signals(query);
  append(text, "SigQ:\t{}/{}\n", process.pending.size(), process.limit(RLIMIT_SIGPENDING));
  const std::pair<std::string_view, u64> rows[] = {
      {"SigPnd", signals.pending},       {"ShdPnd", process.pending.set()},
      {"SigBlk", signals.blocked},       {"SigIgn", signals.ignored},
      {"SigCgt", signals.caught},        {"CapInh", credentials.inheritable},
      {"CapPrm", credentials.permitted}, {"CapEff", credentials.effective},
      {"CapBnd", credentials.bounding},  {"CapAmb", credentials.ambient},
  };
  for (const auto& [label, bits] : rows) append(text, "{}:\t{:016x}\n", label, bits);
  append(text, "NoNewPrivs:\t{:d}\n", credentials.no_new_privileges);
}

}  // namespace

Task* live_task(const Query& query) {
  Task* task = query.task;
  if (task == nullptr && !query.process->tasks.empty()) task = query.process->tasks.front();
  // One that is on its way out has let go of these.
  const bool whole = task != nullptr && task->shared_space && task->shared_files && task->shared_fs;
  return whole ? task : nullptr;
}

Text process_status(const Query& query) {
  std::string text;
  append_identity(text, query);
  append_memory(text, query);
  append(text, "Threads:\t{}\n", thread_count(*query.process));
  append_signals_and_capabilities(text, query);
  const u64 affinity = query.task != nullptr ? query.task->hints.affinity : all_cpus(query);
  const CpuUsage usage = query.task != nullptr ? query.task->usage : CpuUsage{};
  append(text,
         "Seccomp:\t0\nSeccomp_filters:\t0\nCpus_allowed:\t{}\nCpus_allowed_list:\t{}\n"
         "Mems_allowed:\t1\nMems_allowed_list:\t0\n"
         "voluntary_ctxt_switches:\t{}\nnonvoluntary_ctxt_switches:\t{}\n",
         cpu_mask(query, affinity), cpu_list(affinity), usage.voluntary_switches,
         usage.involuntary_switches);
  return text;
}

// The fields, in the order of proc(5).
Text process_stat(const Query& query) {
  constexpr u32 kForkedWithoutExec = 0x40;
  constexpr SignalSet kOldSignals = 0x7fff'ffff;
  const Process& process = *query.process;
  const Terminal* terminal = Terminal::controlling(process);
  const Task::SchedulingHints hints = query.task ? query.task->hints : Task::SchedulingHints{};
  const CpuUsage usage = usage_of(query);
  const MemorySummary memory = summarize_memory(query);
  const SignalSummary signals = summarize_signals(query);
  const Task* task = live_task(query);
  const ProgramImage no_image;
  const ProgramImage& image = task != nullptr ? task->space().image : no_image;
  const Nanos start = query.subject.one_thread && task ? task->start_time : process.start_time;

  std::string text;
  append(text, "{} ({}) {} {} {} {} {} {} {} 0 0 0 0 ", query.subject.tid, name_of(query),
         state_of(query)[0], process.parent_pid(), process.group, process.session->id,
         terminal != nullptr ? terminal->node.inode().device_number() : 0,
         terminal != nullptr ? terminal->foreground_group : -1,
         process.has_execed ? 0 : kForkedWithoutExec);
  append(text, "{} {} {} {} {} {} {} 0 {} ", usage.user / kClockTick, usage.system / kClockTick,
         process.reaped_children_usage.user / kClockTick,
         process.reaped_children_usage.system / kClockTick,
         hints.priority > 0 ? -1 - hints.priority : 20 + hints.nice, hints.nice,
         thread_count(process), (Clock::kUptime + start) / kClockTick);
  append(text, "{} {} {} {} {} {} 0 0 ", memory.mapped, memory.resident / kPageSize,
         process.limit(RLIMIT_RSS), image.code.start, image.code.end, image.initial_stack_pointer);
  append(text, "{} {} {} {} 0 0 0 {} 0 {} {} 0 0 0 ", signals.pending & kOldSignals,
         signals.blocked & kOldSignals, signals.ignored & kOldSignals, signals.caught & kOldSignals,
         query.subject.tid == process.pid ? process.exit_signal : -1, hints.priority,
         hints.policy & ~SCHED_RESET_ON_FORK);
  append(text, "{} {} {} {} {} {} {} {}\n", image.data.start, image.data.end, image.heap.start,
         image.arguments.start, image.arguments.end, image.environment.start, image.environment.end,
         process.exit_status);
  return text;
}

Text process_schedstat(const Query& query) {
  const CpuUsage usage = query.task != nullptr ? query.task->usage : CpuUsage{};
  return fmt::format("{} 0 {}\n", usage.total(),
                     usage.voluntary_switches + usage.involuntary_switches + 1);
}

Text process_limits(const Query& query) {
  constexpr std::pair<std::string_view, std::string_view> kLimits[RLIM_NLIMITS] = {
      {"cpu time", "seconds"},    {"file size", "bytes"},      {"data size", "bytes"},
      {"stack size", "bytes"},    {"core file size", "bytes"}, {"resident set", "bytes"},
      {"processes", "processes"}, {"open files", "files"},     {"locked memory", "bytes"},
      {"address space", "bytes"}, {"file locks", "locks"},     {"pending signals", "signals"},
      {"msgqueue size", "bytes"}, {"nice priority", ""},       {"realtime priority", ""},
      {"realtime timeout", "us"},
  };
  const auto shown = [](u64 limit) {
    return limit == RLIM_INFINITY ? "unlimited" : std::to_string(limit);
  };
  std::string text =
      fmt::format("{:25} {:20} {:20} {:10}\n", "Limit", "Soft Limit", "Hard Limit", "Units");
  for (size_t resource = 0; resource < std::size(kLimits); ++resource) {
    const auto& [label, unit] = kLimits[resource];
    const rlimit& limit = query.process->limits[resource];
    append(text, "Max {:21} {:20} {:20} {:{}}\n", label, shown(limit.rlim_cur),
           shown(limit.rlim_max), unit, unit.empty() ? 0 : 10);
  }
  return text;
}

}  // namespace norn::kernel::procfs
