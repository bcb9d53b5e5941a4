#pragma once

#include <poll.h>

#include <span>

#include "kernel/abi/types.h"

namespace norn::kernel {

class Task;

// Sleeps until one of `entries` has an event, and fills in every `revents`. Returns how many have,
// which is 0 at the deadline, or EINTR. Of the events in `unasked`, an entry need not name any.
Result<int> poll_files(Task& task, std::span<pollfd> entries, Nanos deadline, u32 unasked);

// The deadline for a timeout. A negative number of milliseconds, or a null pointer, means never.
Nanos deadline_after_ms(Task& task, int timeout_ms);
Result<Nanos> deadline_after(Task& task, GuestPtr<timespec> timeout);

}  // namespace norn::kernel
