#pragma once

#include <ctime>

#include "base/types.h"

namespace norn {

// Measures the host's time, so it is never for simulation code.
class Stopwatch {
 public:
  Nanos elapsed() const { return now() - start_; }

  // True, and starts again, once `period` has passed.
  bool lap(Nanos period) {
    if (elapsed() < period) return false;
    start_ = now();
    return true;
  }

 private:
  static Nanos now() {
    timespec time{};
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * kSecond + time.tv_nsec;
  }

  Nanos start_ = now();
};

}  // namespace norn
