#pragma once

#include <string_view>

#include "base/types.h"

// The values of options. Each function throws UserError, naming `option`.
namespace norn::cli {

u64 parse_number(std::string_view option, std::string_view text, u64 low, u64 high);

// "10G", "1.5MiB" or a number of bytes. Units are powers of 1024.
u64 parse_size(std::string_view option, std::string_view text);

// A positive time with ms, s, m or h. A bare number counts in `bare_unit`, if there is one.
Nanos parse_time(std::string_view option, std::string_view text, Nanos bare_unit = 0);

constexpr Nanos kMinute = 60 * kSecond;

}  // namespace norn::cli
