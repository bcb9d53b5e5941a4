#pragma once

#include <span>
#include <string>
#include <vector>

#include "results/summary.h"

// Outcomes in words. Whatever came from a guest has been made printable.
namespace norn::results {

double to_seconds(Nanos time);

// "abort (/usr/lib/libc.so.6+0x2647f)", or "main (race.cpp:24)"
std::string describe(const timeline::Frame& frame);

// "ioctl 0x5423 (2 times), io_uring_setup"
std::string describe(std::span<const timeline::Unsupported> calls);

// A headline, then indented stacks, then any unsupported calls that came before the failure.
std::vector<std::string> describe_failure(Property property, const timeline::Outcome& outcome);

// The same, with its last output and the command that replays it.
std::vector<std::string> describe(const Counterexample& counterexample,
                                  const std::string& run_folder);

// Joins lines, ending each with a newline.
std::string indented(std::span<const std::string> lines, std::string_view indent);

}  // namespace norn::results
