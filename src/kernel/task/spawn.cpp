#include "kernel/task/spawn.h"

#include <sys/wait.h>

#include "kernel/fs/fd_table.h"
#include "kernel/fs/services.h"
#include "kernel/kernel.h"
#include "kernel/task/container.h"
#include "kernel/task/exec.h"
#include "kernel/task/exit.h"
#include "kernel/task/run_loop.h"
#include "kernel/task/task_core.h"

namespace norn::kernel {
namespace {

// Those of a container under Docker, apart from the number of descriptors, which programs loop
// over.
void set_default_limits(Process& process) {
  process.limits.fill({RLIM_INFINITY, RLIM_INFINITY});
  process.limits[RLIMIT_STACK].rlim_cur = 8 * kMiB;
  process.limits[RLIMIT_CORE].rlim_cur = 0;
  process.limits[RLIMIT_NOFILE] = {64 * kKiB, kMiB};
  process.limits[RLIMIT_MEMLOCK] = {8 * kMiB, 8 * kMiB};
  process.limits[RLIMIT_SIGPENDING] = {16 * kKiB, 16 * kKiB};
  process.limits[RLIMIT_MSGQUEUE] = {800 * kKiB, 800 * kKiB};
  process.limits[RLIMIT_NICE] = process.limits[RLIMIT_RTPRIO] = {0, 0};
}

std::vector<std::string> candidate_paths(const SpawnRequest& request) {
  const std::string& name = request.arguments.front();
  if (name.empty() || name.find('/') != std::string::npos) return {name};
  std::string_view search = "/usr/local/bin:/usr/bin:/bin";
  for (const std::string_view variable : request.environment) {
    if (variable.starts_with("PATH=")) search = variable.substr(variable.find('=') + 1);
  }
  std::vector<std::string> paths;
  for (size_t start = 0; start <= search.size();) {
    const size_t end = std::min(search.find(':', start), search.size());
    paths.push_back(std::string(search.substr(start, end - start)) + (end > start ? "/" : "") +
                    name);
    start = end + 1;
  }
  return paths;
}

Status start_program(Task& task, const SpawnRequest& request) {
  TRY(change_directory(task, request.directory));
  for (const FilePtr& stream : request.standard_streams) TRY(task.files().add(task, stream, false));
  Errno error{ENOENT};
  for (const std::string& path : candidate_paths(request)) {
    const Status status =
        execute_program(task, {Fd{AT_FDCWD}, path, 0, request.arguments, request.environment});
    if (status.is(EACCES)) {
      error = status.error();
    } else if (!status.is(ENOENT) && !status.is(ENOTDIR)) {
      return status;
    }
  }
  return error;
}

}  // namespace

void spawn(Kernel& kernel, Container& container, SpawnRequest request) {
  constexpr int kCannotRun = 127;
  const Pid pid = container.allocate_pid();
  auto process = std::make_shared<Process>(kernel, container, pid);
  process->group = pid;
  process->session = std::make_shared<Session>(Session{Container::kInitPid});
  process->actions = std::make_shared<SignalActions>();
  process->on_exit = request.on_exit;
  set_default_limits(*process);
  container.processes[pid] = process;

  auto task = std::make_unique<Task>(process, pid);
  task->credentials = request.credentials;
  task->hints.affinity = kernel.hardware.cpu_mask();
  task->shared_files = std::make_shared<FdTable>();
  task->shared_fs = copy_context(*container.root);
  task->core->prologue = [request = std::move(request)](Task& self) {
    const Status started = start_program(self, request);
    if (started.ok()) return;
    request.on_start_failure(started.error());
    exit_process(self.process(), W_EXITCODE(kCannotRun, 0));
  };
  start_task(std::move(task));
}

}  // namespace norn::kernel
