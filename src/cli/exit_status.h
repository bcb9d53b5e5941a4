#pragma once

namespace norn::cli {

// Of `test` and `replay`.
constexpr int kPassed = 0;
constexpr int kPropertyFailed = 1;
constexpr int kWrongCall = 2;
constexpr int kNornFailed = 3;
constexpr int kInconclusive = 4;

// Of `exec`, as timeout(1) and shells use them. 125 is kInternalErrorStatus.
constexpr int kNeverFinished = 124;
constexpr int kCannotExecute = 126;
constexpr int kNotFound = 127;
constexpr int kSignalBase = 128;

}  // namespace norn::cli
