#pragma once

#include <string_view>

namespace norn {

// The exit status of any of norn's processes that meets a fault of norn's own.
constexpr int kInternalErrorStatus = 125;

// Reports a fault of norn's own on standard error and ends the process.
[[noreturn]] void fail(std::string_view message);
// The same, for a host call that set errno.
[[noreturn]] void fail_with_errno(std::string_view what);
[[noreturn]] void fail_check(const char* condition, const char* file, int line);

}  // namespace norn

// An invariant of norn's own. It is checked in every build.
#define NORN_CHECK(condition)                        \
  (__builtin_expect(static_cast<bool>(condition), 1) \
       ? void(0)                                     \
       : ::norn::fail_check(#condition, __FILE_NAME__, __LINE__))
