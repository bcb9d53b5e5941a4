#include "runner/worker_process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/check.h"
#include "base/text.h"
#include "runner/suspension.h"

namespace norn::runner {
namespace {

std::string helper_program(std::string_view name) {
  const std::string self = canonical_path("/proc/self/exe");
  std::string path =
      canonical_path(fmt::format("{}/../libexec/norn/{}", self.substr(0, self.rfind('/')), name));
  if (access(path.c_str(), X_OK) != 0) {
    throw InternalError(with_errno("the installation is incomplete: " + path));
  }
  return path;
}

std::vector<char*> worker_environment() {
  std::vector<char*> environment;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (std::string_view(*variable).starts_with("NORN_")) environment.push_back(*variable);
  }
  environment.push_back(nullptr);
  return environment;
}

void arrange_descriptors(const Job& job, int channel_fd, int attached_fd) {
  // Copies out of the way first, since either may sit where the other belongs.
  const int channel = fcntl(channel_fd, F_DUPFD, kAttachedFd + 1);
  const int attached = fcntl(attached_fd, F_DUPFD, kAttachedFd + 1);
  const int nothing = open("/dev/null", O_RDWR);
  dup2(nothing, STDIN_FILENO);
  if (job.options.output_fd != STDOUT_FILENO) dup2(nothing, STDOUT_FILENO);
  if (dup2(channel, kChannelFd) < 0) fail_with_errno("cannot pass a worker its channel");
  if (dup2(attached, kAttachedFd) < 0) close(kAttachedFd);
  closefrom(kAttachedFd + 1);
}

// Leaves the terminal's signals to the coordinator, and ties the worker's life to it.
void detach_from(pid_t coordinator) {
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != coordinator) _exit(kInternalErrorStatus);

  for (int number = 1; number < NSIG; ++number) {
    // Passing through SIG_IGN drops what was sent to the old process group.
    signal(number, SIG_IGN);
    if (number != SIGPIPE && number != SIGTTOU) signal(number, SIG_DFL);
  }
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

std::string describe_death(int status) {
  if (WIFEXITED(status)) return fmt::format("a worker failed with status {}", WEXITSTATUS(status));
  const int number = WTERMSIG(status);
  const char* hint = number == SIGKILL   ? ": the host may be out of memory"
                     : number == SIGXFSZ ? ": its shared memory counts against `ulimit -f`"
                                         : "";
  return fmt::format("a worker was killed by {}{}", signal_name(number), hint);
}

}  // namespace

WorkerProcess::WorkerProcess(const Job& job, Host& host, int attached_fd) : host_(host) {
  std::string launcher = helper_program("launcher");
  std::string worker = helper_program("worker");
  char* const arguments[] = {launcher.data(), worker.data(), nullptr};
  const std::vector<char*> environment = worker_environment();

  int ends[2];
  must(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), "socketpair");
  socket_ = HostFd(ends[0]);
  {
    const HostFd workers_end(ends[1]);
    // The worker's other processes become our children when it ends, so that we can wait for them.
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    const pid_t coordinator = getpid();
    pid_ = must(fork(), "cannot start a worker");
    if (pid_ == 0) {
      detach_from(coordinator);
      core_.pin();
      arrange_descriptors(job, workers_end.get(), attached_fd);
      execve(arguments[0], arguments, environment.data());
      fail_with_errno("cannot start " + launcher);
    }
  }
  // The child does the same. Whichever is first, the group exists before `stop` can need it.
  setpgid(pid_, pid_);
  suspend_with_us(pid_);
  Channel(fd()).send(job);
}

WorkerProcess::~WorkerProcess() { stop(); }

int WorkerProcess::stop() {
  if (pid_ == 0) return 0;
  const pid_t group = std::exchange(pid_, 0);
  forget_suspending(group);
  kill(-group, SIGKILL);
  int first_status = 0;
  int status = 0;
  for (pid_t ended = 0; (ended = TEMP_FAILURE_RETRY(waitpid(-group, &status, __WALL))) > 0;) {
    if (ended == group) first_status = status;
  }
  return first_status;
}

std::optional<std::string> WorkerProcess::serve_bytes() {
  const Channel channel(fd());
  std::optional<WorkerMessage> message = channel.receive<WorkerMessage>();
  if (!message) throw InternalError(describe_death(stop()));
  switch (message->kind) {
    case WorkerMessage::Kind::kStat:
      channel.send(host_.stat(message->bytes));
      break;
    case WorkerMessage::Kind::kList:
      channel.send(host_.list(message->bytes));
      break;
    case WorkerMessage::Kind::kContent:
      channel.send(host_.content(message->bytes));
      break;
    case WorkerMessage::Kind::kInput:
      channel.send(host_.read_input());
      break;
    case WorkerMessage::Kind::kReport:
      return std::move(message->bytes);
  }
  return std::nullopt;
}

}  // namespace norn::runner
