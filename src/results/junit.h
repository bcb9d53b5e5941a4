#pragma once

#include <string>

#include "results/summary.h"

namespace norn::results {

// A JUnit report with one test case for each property.
std::string junit_xml(const Summary& summary, const std::string& run_folder);

}  // namespace norn::results
