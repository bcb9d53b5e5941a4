#include "setup/command.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <map>
#include <set>
#include <sstream>

#include "base/error.h"
#include "base/host_io.h"

namespace norn::setup {
namespace {

constexpr std::string_view kFaults[] = {"thread_pause"};
constexpr std::string_view kLevels[] = {"none", "resilient", "high_availability", "legacy"};

constexpr const char* kDefaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

struct BuildTool {
  std::string_view program;
  std::string_view verb;  // Empty for any.
  std::string_view hint;
};

constexpr std::string_view kBuildFirst = "build first, then give norn the test program itself";
constexpr std::string_view kCompileFirst =
    "compile first, then give norn the `java` command that runs the tests";
constexpr BuildTool kBuildTools[] = {
    {"go", "test", "run `go test -c -o pkg.test`, then `norn test -- ./pkg.test`"},
    {"go", "run", "run `go build -o program`, then `norn test -- ./program`"},
    {"cargo", "test", "run `cargo test --no-run`, then give norn the program that it names"},
    {"cargo", "run", "run `cargo build`, then give norn the program in target/debug"},
    {"make", "", kBuildFirst},
    {"ninja", "", kBuildFirst},
    {"cmake", "--build", kBuildFirst},
    {"bazel", "", kBuildFirst},
    {"mvn", "", kCompileFirst},
    {"gradle", "", kCompileFirst},
    {"gradlew", "", kCompileFirst},
};

std::vector<std::string> guest_environment(std::span<const std::string> variables) {
  std::map<std::string, std::string> values = {
      {"PATH", kDefaultPath}, {"HOME", "/"}, {"LANG", "C.UTF-8"}};
  for (auto& [name, value] : values) {
    if (const char* host = std::getenv(name.c_str())) value = host;
  }
  for (const std::string& variable : variables) {
    const size_t equals = variable.find('=');
    const std::string name = variable.substr(0, equals);
    if (name.empty())
      throw UserError(fmt::format("-e needs NAME or NAME=VALUE, not '{}'", variable));
    if (equals != std::string::npos) {
      values[name] = variable.substr(equals + 1);
    } else if (const char* host = std::getenv(name.c_str())) {
      values[name] = host;
    }
  }
  std::vector<std::string> environment;
  environment.reserve(values.size());
  for (const auto& [name, value] : values) environment.push_back(fmt::format("{}={}", name, value));
  return environment;
}

std::vector<u32> supplementary_groups() {
  std::vector<u32> groups(must(getgroups(0, nullptr), "getgroups"));
  must(getgroups(static_cast<int>(groups.size()), groups.data()), "getgroups");
  std::ranges::sort(groups);
  return groups;
}

}  // namespace

timeline::Setup command_setup(std::vector<std::string> arguments,
                              std::span<const std::string> variables) {
  return {.arguments = std::move(arguments),
          .environment = guest_environment(variables),
          .directory = canonical_path("."),
          .uid = geteuid(),
          .gid = getegid(),
          .groups = supplementary_groups()};
}

std::vector<std::string> parse_faults(std::string_view specification) {
  std::istringstream words{std::string(specification)};
  std::string word;
  std::getline(words, word, ',');
  if (std::ranges::count(kLevels, word) == 0) {
    throw UserError(fmt::format(
        "--faults must begin with none, resilient, high_availability or legacy, not '{}'", word));
  }
  std::set<std::string, std::less<>> on;
  if (word != "none") on = {std::begin(kFaults), std::end(kFaults)};
  while (std::getline(words, word, ',')) {
    if (!word.starts_with('+') && !word.starts_with('-')) {
      throw UserError(fmt::format("--faults needs +FAULT or -FAULT after a comma, not '{}'", word));
    }
    const std::string name = word.substr(1);
    if (std::ranges::count(kFaults, name) == 0) {
      throw UserError(fmt::format("there is no fault '{}': only {} exists", name, kFaults[0]));
    }
    if (word.starts_with('+')) {
      on.insert(name);
    } else {
      on.erase(name);
    }
  }
  return {on.begin(), on.end()};
}

std::vector<std::string> faults_off(const std::vector<std::string>& on) {
  std::vector<std::string> off;
  for (const std::string_view fault : kFaults) {
    if (std::ranges::count(on, fault) == 0) off.emplace_back(fault);
  }
  return off;
}

timeline::InputMode input_mode_of(int fd) {
  struct stat status {};
  const dev_t null_device = makedev(1, 3);
  if (fstat(fd, &status) != 0 || (S_ISCHR(status.st_mode) && status.st_rdev == null_device)) {
    return timeline::InputMode::kEmpty;
  }
  return S_ISREG(status.st_mode) ? timeline::InputMode::kBlocks : timeline::InputMode::kLines;
}

std::string_view build_tool_hint(std::span<const std::string> arguments) {
  const std::string program = arguments[0].substr(arguments[0].rfind('/') + 1);
  const std::string verb = arguments.size() > 1 ? arguments[1] : "";
  for (const BuildTool& tool : kBuildTools) {
    if (tool.program == program && (tool.verb.empty() || tool.verb == verb)) return tool.hint;
  }
  return {};
}

}  // namespace norn::setup
