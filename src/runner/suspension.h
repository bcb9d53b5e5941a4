#pragma once

#include <sys/types.h>

// Ctrl-Z reaches only the coordinator. These process groups stop and go on with it.
namespace norn::runner {

void suspend_with_us(pid_t group);
void forget_suspending(pid_t group);

}  // namespace norn::runner
