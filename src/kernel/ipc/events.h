#pragma once

#include <poll.h>

#include "base/types.h"

namespace norn::kernel {

// The poll(2) events that Linux reports together.
constexpr u32 kReadable = POLLIN | POLLRDNORM;
constexpr u32 kWritable = POLLOUT | POLLWRNORM;
// These are reported whether or not they were asked for.
constexpr u32 kAlwaysReported = POLLERR | POLLHUP;

}  // namespace norn::kernel
