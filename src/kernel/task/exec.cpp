#include "kernel/task/exec.h"

#include <fmt/core.h>

#include <algorithm>

#include "kernel/fs/fd_table.h"
#include "kernel/fs/mount.h"
#include "kernel/fs/services.h"
#include "kernel/kernel.h"
#include "kernel/mm/address_space.h"
#include "kernel/sched/scheduler.h"
#include "kernel/task/container.h"
#include "kernel/task/exit.h"
#include "kernel/task/identity.h"
#include "kernel/task/program_loader.h"
#include "kernel/task/task_core.h"
#include "kernel/time/process_timers.h"

namespace norn::kernel {
namespace {

// Linux's limits on `#!` lines, on scripts that interpret scripts, and on a task's name.
constexpr size_t kScriptLineBytes = 256;
constexpr int kScriptDepthMax = 5;
constexpr size_t kNameBytesMax = 15;
constexpr Nanos kExecCost = 100 * kMicrosecond;

std::string_view trim(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t") - first + 1);
}

// The interpreter and its one optional argument; nothing if the file is no script.
Result<std::vector<std::string>> read_script_line(Task& task, File& file) {
  std::array<char, kScriptLineBytes> start{};
  TRY(read_file_at(task, file, 0, start.data(), start.size() - 1));
  std::string_view line(start.data());
  std::vector<std::string> words;
  if (!line.starts_with("#!")) return words;
  const bool cut = line.size() == start.size() - 1 && line.find('\n') == std::string_view::npos;
  line = trim(line.substr(2, line.find('\n') - 2));
  const size_t gap = line.find_first_of(" \t");
  if (line.empty() || (cut && gap == std::string_view::npos)) return Errno{ENOEXEC};
  words.emplace_back(line.substr(0, gap));
  if (gap != std::string_view::npos) words.emplace_back(trim(line.substr(gap)));
  return words;
}

std::string visible_path(const ExecRequest& request) {
  if (request.directory == Fd{AT_FDCWD} || request.path.starts_with('/')) return request.path;
  return fmt::format("/dev/fd/{}{}{}", static_cast<int>(request.directory),
                     request.path.empty() ? "" : "/", request.path);
}

// Follows `#!` lines, rewriting the arguments, to the file that is really loaded.
Result<FilePtr> find_program(Task& task, ExecRequest& request) {
  FilePtr file = TRY(open_executable(task, request.directory, request.path, request.at_flags));
  std::string path = visible_path(request);
  for (int depth = 0; depth <= kScriptDepthMax; ++depth) {
    const std::vector<std::string> words = TRY(read_script_line(task, *file));
    if (words.empty()) return file;
    request.arguments.front() = path;
    request.arguments.insert(request.arguments.begin(), words.begin(), words.end());
    path = words.front();
    file = TRY(open_executable(task, Fd{AT_FDCWD}, path, 0));
  }
  return Errno{ELOOP};
}

// Returns false if the task itself was killed meanwhile.
bool become_only_thread(Task& task) {
  Process& process = task.process();
  for (Task* other : process.tasks) {
    if (other != &task) kill_task(*other);
  }
  TaskWaiter waiter(task);
  process.thread_exits.add(waiter);
  while (process.tasks.size() > 1 && !task.core->dying) {
    task.kernel().scheduler->block(Task::State::kSleeping);
  }
  if (task.core->dying) return false;
  task.container().tasks.erase(task.tid);
  task.tid = process.pid;
  task.container().tasks[task.tid] = &task;
  return true;
}

void forget_old_program(Task& task) {
  Process& process = task.process();
  if (task.shared_space != nullptr) leave_space(task);
  if (task.shared_files.use_count() > 1) task.shared_files = task.files().copy();
  task.files().close_for_exec();
  if (process.actions.use_count() > 1) {
    process.actions = std::make_shared<SignalActions>(*process.actions);
  }
  process.actions->reset_handlers();
  process.timers->delete_posix_timers();
  process.has_execed = true;
  process.exit_signal = SIGCHLD;
  process.membarrier_registrations = 0;
  task.signals.alternate_stack = {};
}

}  // namespace

u64 argument_bytes_max(const Task& task) {
  return std::clamp<u64>(task.process().limit(RLIMIT_STACK) / 4, 128 * kKiB, 6 * kMiB);
}

Status execute_program(Task& task, ExecRequest request) {
  if (request.arguments.empty()) request.arguments.emplace_back();
  const std::string path = visible_path(request);
  const FilePtr file = TRY(find_program(task, request));
  struct stat status = TRY(file->stat(task));
  if (file->path.mount->has(ST_NOSUID)) status.st_mode &= ~(S_ISUID | S_ISGID);
  const Credentials credentials = credentials_after_exec(task.credentials, status);
  const LoadedProgram program = TRY(load_program(task, file, {path, request, credentials}));
  if (!become_only_thread(task)) return {};

  forget_old_program(task);
  const bool privileged = credentials.uid.effective != credentials.uid.real ||
                          credentials.gid.effective != credentials.gid.real;
  task.process().dumpable = !privileged;
  if (privileged) task.process().parent_death_signal = 0;
  task.credentials = credentials;
  task.name = path.substr(path.rfind('/') + 1, kNameBytesMax);
  task.shared_space = program.space;
  task.cpu = {};
  task.cpu.rip = program.entry;
  task.cpu.regs[translator::kRsp] = program.space->image.initial_stack_pointer;
  task.usage.system += kExecCost;
  task.clock().advance(kExecCost);
  return {};
}

}  // namespace norn::kernel
