#pragma once

#include "base/hash.h"

namespace norn::timeline {

// A rolling hash of all that has happened: switches, calls, results and bytes delivered.
class Digest {
 public:
  void add(u64 value) { value_ = mix(value_, value); }
  void add(const void* data, size_t size) { add(hash64(data, size)); }
  u64 value() const { return value_; }

 private:
  u64 value_ = 0;
};

}  // namespace norn::timeline
