#pragma once

#include "timeline/outcome.h"

namespace norn::kernel {
class Task;
}

namespace norn::runner {

// Where a thread stands. Without `unwind`, its stack is one frame with no symbol.
timeline::ThreadReport report_thread(const kernel::Task& task, bool unwind);

}  // namespace norn::runner
