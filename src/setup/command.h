#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "timeline/setup.h"

namespace norn::setup {

// The setup of a COMMAND that runs as this user, in this directory. `variables` are NAME=VALUE, or
// NAME for the host's value. Throws UserError.
timeline::Setup command_setup(std::vector<std::string> arguments,
                              std::span<const std::string> variables);

// The faults that a specification such as "legacy,-thread_pause" turns on. Throws UserError.
std::vector<std::string> parse_faults(std::string_view specification);
// Those that are not in `on`.
std::vector<std::string> faults_off(const std::vector<std::string>& on);

// How standard input reaches the command, given what this descriptor is.
timeline::InputMode input_mode_of(int fd);

// If the command is a build tool, how to build first and test only the result. Otherwise empty.
std::string_view build_tool_hint(std::span<const std::string> arguments);

}  // namespace norn::setup
