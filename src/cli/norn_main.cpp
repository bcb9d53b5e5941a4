// The program that users run: it reads the command line and coordinates workers.

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "base/check.h"
#include "base/error.h"
#include "base/host_io.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/exit_status.h"
#include "cli/host_check.h"

namespace norn::cli {
namespace {

// Undoes what a parent may have left us.
void prepare_process() {
  // Otherwise a file that we open could take the place of a closed standard descriptor.
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
  // Each worker costs us descriptors, and needs its own for the files that guests map.
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  signal(SIGCHLD, SIG_DFL);
  signal(SIGPIPE, SIG_IGN);
}

struct Dispatch {
  int operator()(const Printout& printout) const {
    write_all(STDOUT_FILENO, printout.text);
    return kPassed;
  }

  int operator()(const auto& options) const {
    require_capable_host();
    return run(options);
  }
};

int run_command_line(std::span<const std::string> words) {
  // The small statuses of `exec` belong to its command.
  const bool is_exec = !words.empty() && words[0] == "exec";
  try {
    return std::visit(Dispatch{}, parse_command_line(words));
  } catch (const UserError& error) {
    notice(error.what());
    return is_exec ? kInternalErrorStatus : kWrongCall;
  } catch (const std::exception& error) {
    notice(error.what());
    return is_exec ? kInternalErrorStatus : kNornFailed;
  }
}

}  // namespace
}  // namespace norn::cli

int main(int argc, char** argv) {
  norn::cli::prepare_process();
  return norn::cli::run_command_line(std::vector<std::string>(argv + 1, argv + argc));
}
