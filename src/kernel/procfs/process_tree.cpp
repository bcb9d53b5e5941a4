// The layout of /proc/PID, and its small files.

#include <unistd.h>

#include <cstdlib>

#include "kernel/fs/fd_table.h"
#include "kernel/fs/mount.h"
#include "kernel/fs/special_inodes.h"
#include "kernel/mm/address_space.h"
#include "kernel/net/services.h"
#include "kernel/procfs/reports.h"
#include "kernel/task/container.h"
#include "kernel/task/task.h"

namespace norn::kernel::procfs {
namespace {

Result<Task*> require_task(const Query& query) {
  Task* task = live_task(query);
  if (task == nullptr) return Errno{ENOENT};
  return task;
}

Result<Path> working_directory(const Query& query) {
  return TRY(require_task(query))->fs().working_directory;
}

Result<Path> root_directory(const Query& query) { return TRY(require_task(query))->fs().root; }

Result<Path> executable(const Query& query) {
  const FilePtr& file = TRY(require_task(query))->space().image.executable;
  if (!file) return Errno{ENOENT};
  return file->path;
}

Result<FilePtr> find_descriptor(const Query& query) {
  const auto fd = static_cast<Fd>(query.subject.index);
  Result<FilePtr> file = TRY(require_task(query))->files().find_any(fd);
  return file.ok() ? file : Errno{ENOENT};
}

Result<Path> descriptor_place(const Query& query) {
  return place_of(query.reader, *TRY(find_descriptor(query)));
}

Text descriptor_name(const Query& query) {
  return TRY(find_descriptor(query))->link_name(query.reader);
}

template <Result<Path> (*kPlace)(const Query&)>
constexpr Node place_link(std::string_view name) {
  const auto target = [](const Query& query) -> Text {
    return link_text(TRY(kPlace(query)), query.reader.fs().root);
  };
  return link(name, target, kPlace).guarded(0777);
}

Text descriptor_info(const Query& query) {
  const FilePtr file = TRY(find_descriptor(query));
  const bool closes =
      live_task(query)->files().closes_on_exec(static_cast<Fd>(query.subject.index));
  const i64 position = file->seekable() ? file->seek(query.reader, 0, SEEK_CUR).value_or(0) : 0;
  const Mount& mount = file->path ? *file->path.mount : query.reader.fs().mounts->unlisted();
  return fmt::format("pos:\t{}\nflags:\t0{:o}\nmnt_id:\t{}\nino:\t{}\n", position,
                     file->flags | (closes ? O_CLOEXEC : 0), mount.id,
                     TRY(file->stat(query.reader)).st_ino);
}

std::optional<u64> next_descriptor(const Query& query, u64 lowest) {
  const Task* task = live_task(query);
  const std::optional<Fd> fd = task != nullptr ? task->files().next_open(lowest) : std::nullopt;
  return fd ? std::optional(static_cast<u64>(*fd)) : std::nullopt;
}

Text read_name(const Query& query) {
  return (query.task != nullptr ? query.task->name : query.process->name()) + '\n';
}

Status write_name(const Query& query, std::string_view name) {
  constexpr size_t kNameBytesMax = 15;
  if (query.process != &query.reader.process() || query.task == nullptr) return Errno{EINVAL};
  query.task->name = name.substr(0, std::min(kNameBytesMax, name.find('\0')));
  return {};
}

// In C's notation, with white space around it.
Result<i64> parse_number(std::string_view text) {
  const std::string terminated(text);
  char* end = nullptr;
  const i64 number = std::strtoll(terminated.c_str(), &end, 0);
  const bool only_space_left =
      std::string_view(end).find_first_not_of(" \t\n") == std::string::npos;
  if (end == terminated.c_str() || !only_space_left) return Errno{EINVAL};
  return number;
}

Text read_oom_adjustment(const Query& query) { return line_of(query.process->oom_score_adjust); }

Status write_oom_adjustment(const Query& query, std::string_view text) {
  constexpr i64 kAdjustmentMax = 1000;
  const i64 adjustment = TRY(parse_number(text));
  if (adjustment < -kAdjustmentMax || adjustment > kAdjustmentMax) return Errno{EINVAL};
  const bool protects = adjustment < std::min(0, query.process->oom_score_adjust);
  if (protects && !query.reader.credentials.can(CAP_SYS_RESOURCE)) return Errno{EACCES};
  query.process->oom_score_adjust = static_cast<int>(adjustment);
  return {};
}

Text read_dump_filter(const Query& query) {
  return fmt::format("{:08x}\n", query.process->coredump_filter);
}

Status write_dump_filter(const Query& query, std::string_view text) {
  constexpr u32 kFilterBits = 0x1ff;
  query.process->coredump_filter = TRY(parse_number(text)) & kFilterBits;
  return {};
}

Text read_personality(const Query& query) {
  return fmt::format("{:08x}\n", query.process->personality);
}

Text read_children(const Query& query) {
  const Process& process = *query.process;
  std::string text;
  for (const Process* child : process.children) {
    const bool orphaned = query.container.find_task(child->parent_thread) == nullptr;
    if ((orphaned ? process.pid : child->parent_thread) == query.subject.tid) {
      append(text, "{} ", child->pid);
    }
  }
  return text;
}

Text read_network_report(const Query& query) {
  return describe_network(*query.container.net, network_reports()[query.subject.index]);
}

std::optional<u64> next_network_report(const Query& /*query*/, u64 lowest) {
  return lowest < network_reports().size() ? std::optional(lowest) : std::nullopt;
}

// A first thread that has exited keeps its entry.
std::optional<u64> next_thread(const Query& query, u64 lowest) {
  const Process& process = *query.process;
  std::optional<u64> next;
  if (std::cmp_less_equal(lowest, process.pid)) next = process.pid;
  const auto& tasks = query.container.tasks;
  for (auto entry = tasks.lower_bound(static_cast<Pid>(lowest)); entry != tasks.end(); ++entry) {
    if (next && std::cmp_greater_equal(entry->first, *next)) break;
    if (&entry->second->process() == &process) return entry->first;
  }
  return next;
}

bool select_thread(const Query& query, u64 number, Subject& subject) {
  subject.tid = static_cast<Pid>(number);
  subject.one_thread = true;
  const Task* task = query.container.find_task(subject.tid);
  return subject.tid == subject.pid || (task != nullptr && &task->process() == query.process);
}

u32 count_threads(const Query& query) { return std::max<u32>(query.process->tasks.size(), 1); }

std::optional<u64> next_process(const Query& query, u64 lowest) {
  const auto entry = query.container.processes.lower_bound(static_cast<Pid>(lowest));
  if (entry == query.container.processes.end()) return std::nullopt;
  return entry->first;
}

// Any thread can be found here, though only processes are listed.
bool select_process(const Query& query, u64 number, Subject& subject) {
  subject.tid = static_cast<Pid>(number);
  const Task* task = query.container.find_task(subject.tid);
  subject.pid = task != nullptr ? task->process().pid : subject.tid;
  return query.container.find_process(subject.pid) != nullptr;
}

constexpr Node kDescriptorLink = link("", descriptor_name, descriptor_place).guarded(0700);
constexpr Node kDescriptorInfo = file("", descriptor_info).guarded(0444);
constexpr Node kNetworkReport = file("", read_network_report);
constexpr Series kDescriptorLinks{&kDescriptorLink, next_descriptor, select_index<next_descriptor>};
constexpr Series kDescriptorInfos{&kDescriptorInfo, next_descriptor, select_index<next_descriptor>};
constexpr Series kNetworkReports{&kNetworkReport, next_network_report,
                                 select_index<next_network_report>, network_reports};

// There is one namespace of users, and no auditing.
constexpr std::string_view kIdentityMap = "         0          0 4294967295\n";
constexpr std::string_view kUnsetId = "4294967295";

extern const Series kThreads;

// A process has all but the first, and a thread all but the last.
constexpr Node kEntries[] = {
    file("children", read_children),
    file("auxv", process_auxv).guarded(0400),
    file("cgroup", "0::/\n"),
    file("cmdline", process_cmdline),
    file("comm", read_name, write_name),
    file("coredump_filter", read_dump_filter, write_dump_filter),
    file("cpuset", "/\n"),
    place_link<working_directory>("cwd"),
    file("environ", process_environ).guarded(0400),
    place_link<executable>("exe"),
    directory("fd", {}, &kDescriptorLinks).guarded(0500),
    directory("fdinfo", {}, &kDescriptorInfos).guarded(0555),
    file("gid_map", kIdentityMap),
    file("limits", process_limits),
    file("loginuid", kUnsetId),
    file("maps", process_maps).guarded(0444),
    Node{.name = "mem", .open = open_process_memory}.guarded(0600),
    file("mountinfo", process_mountinfo),
    file("mounts", process_mounts),
    directory("net", {}, &kNetworkReports),
    file("oom_score", "0\n"),
    file("oom_score_adj", read_oom_adjustment, write_oom_adjustment),
    file("personality", read_personality).guarded(0400),
    place_link<root_directory>("root"),
    file("schedstat", process_schedstat),
    file("sessionid", kUnsetId),
    file("setgroups", "allow\n"),
    file("smaps", process_smaps).guarded(0444),
    file("smaps_rollup", process_smaps_rollup).guarded(0444),
    file("stat", process_stat),
    file("statm", process_statm),
    file("status", process_status),
    file("uid_map", kIdentityMap),
    file("wchan", "0"),
    directory("task", {}, &kThreads),
};

constexpr Node kThread = directory("", std::span(kEntries).first(std::size(kEntries) - 1));
constexpr Node kProcess = directory("", std::span(kEntries).subspan(1));
constexpr Series kThreads{&kThread, next_thread, select_thread, nullptr, count_threads};

}  // namespace

constexpr Series kProcesses{&kProcess, next_process, select_process};

}  // namespace norn::kernel::procfs
