#pragma once

#include <string>

#include "kernel/syscalls/table.h"

namespace norn::kernel {

// Makes the call that the task's registers describe, and delivers the signals due at its return.
void dispatch_syscall(Task& task);

// Null if norn does not model it.
const Syscall* find_syscall(u64 number);
std::string syscall_name(i64 number);

// Above every number that Linux 6.1 has.
constexpr size_t kSyscallCount = 451;

}  // namespace norn::kernel
