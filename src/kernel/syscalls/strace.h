#pragma once

#include <string>

#include "kernel/syscalls/table.h"

namespace norn::kernel {

// The two halves of a --strace line. The first reads the guest's strings, so it comes before the
// call.
std::string describe_call(Task& task, i64 number, const SyscallArguments& arguments);
std::string describe_result(Task& task, Result<long>& result);

}  // namespace norn::kernel
