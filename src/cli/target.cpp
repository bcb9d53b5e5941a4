#include "cli/target.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/host_io.h"
#include "setup/command.h"

namespace norn::cli {

void apply_options(const TargetOptions& target, timeline::Setup& setup) {
  setup.cpus = target.cpus.value_or(setup.cpus);
  setup.memory_bytes = target.memory_bytes.value_or(setup.memory_bytes);
  setup.until = target.until.value_or(setup.until);
  if (target.faults) setup.faults = setup::parse_faults(*target.faults);
}

setup::HostFiles files_for(const timeline::Setup& setup,
                           std::initializer_list<std::string> outputs) {
  std::vector<std::string> hidden;
  for (const std::string& output : outputs) {
    if (!output.empty()) hidden.push_back(canonical_path(output));
  }
  setup::HostFiles files(std::move(hidden));
  if (!files.is_visible(setup.directory)) {
    throw UserError(fmt::format("guests cannot see the current directory, {}: run norn elsewhere",
                                setup.directory));
  }
  return files;
}

}  // namespace norn::cli
