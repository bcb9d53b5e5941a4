#include "base/check.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

namespace norn {

// These avoid `new`, because the broken invariant may be the heap's.

void fail(std::string_view message) {
  dprintf(STDERR_FILENO, "norn: %.*s\n", static_cast<int>(message.size()), message.data());
  _exit(kInternalErrorStatus);
}

void fail_with_errno(std::string_view what) {
  dprintf(STDERR_FILENO, "norn: %.*s: %s\n", static_cast<int>(what.size()), what.data(),
          strerrordesc_np(errno));
  _exit(kInternalErrorStatus);
}

void fail_check(const char* condition, const char* file, int line) {
  dprintf(STDERR_FILENO, "norn: internal error at %s:%d: %s\n", file, line, condition);
  _exit(kInternalErrorStatus);
}

}  // namespace norn
