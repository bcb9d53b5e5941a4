#pragma once

#include <compare>
#include <string>
#include <string_view>

#include "base/types.h"

namespace norn {

struct Hash128 {
  u64 high = 0;
  u64 low = 0;

  auto operator<=>(const Hash128&) const = default;
  std::string hex() const;
};

u64 hash64(const void* data, size_t size, u64 seed = 0);
inline u64 hash64(std::string_view text, u64 seed = 0) {
  return hash64(text.data(), text.size(), seed);
}
Hash128 hash128(const void* data, size_t size);

// Folds `value` into `state`. For a fixed state it is a bijection, so no difference is lost.
constexpr u64 mix(u64 state, u64 value) {
  u64 x = state * 0x9e3779b97f4a7c15 + value + 0x632be59bd9b4e019;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

}  // namespace norn
