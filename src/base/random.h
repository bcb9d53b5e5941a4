#pragma once

#include <algorithm>
#include <cstring>

#include "base/hash.h"

namespace norn {

// A seeded stream of numbers that is the same on every host and standard library.
class Random {
 public:
  explicit Random(u64 seed = 0) : seed_(seed) {}

  u64 next() { return mix(seed_, count_++); }
  // Uniform in [0, bound).
  u64 below(u64 bound) {
    return static_cast<u64>((static_cast<unsigned __int128>(next()) * bound) >> 64);
  }
  // Uniform in [low, high].
  u64 between(u64 low, u64 high) { return low + below(high - low + 1); }
  bool one_in(u64 odds) { return below(odds) == 0; }
  // Uniform in [0, 1).
  double fraction() { return static_cast<double>(next() >> 11) * 0x1p-53; }
  // In [low, high], with each doubling about equally likely. `low` is at least 1.
  u64 log_between(u64 low, u64 high) {
    const u64 floor = low << below(64 - __builtin_clzll(high / low));
    return between(floor, std::min(high, floor * 2));
  }

  void fill(void* out, size_t size) {
    for (size_t done = 0; done < size; done += sizeof(u64)) {
      const u64 word = next();
      std::memcpy(static_cast<u8*>(out) + done, &word, std::min(sizeof word, size - done));
    }
  }

 private:
  u64 seed_;
  u64 count_ = 0;
};

}  // namespace norn
