#include "base/hash.h"

#include <fmt/core.h>
#include <xxh_x86dispatch.h>

namespace norn {

std::string Hash128::hex() const { return fmt::format("{:016x}{:016x}", high, low); }

u64 hash64(const void* data, size_t size, u64 seed) {
  return XXH3_64bits_withSeed(data, size, seed);
}

Hash128 hash128(const void* data, size_t size) {
  const XXH128_hash_t hash = XXH3_128bits(data, size);
  return {hash.high64, hash.low64};
}

}  // namespace norn
