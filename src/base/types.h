#pragma once

#include <cstddef>
#include <cstdint>

namespace norn {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using i8 = std::int8_t;
using i16 = std::int16_t;
using i32 = std::int32_t;
using i64 = std::int64_t;
using std::size_t;

constexpr u64 kKiB = 1024;
constexpr u64 kMiB = 1024 * kKiB;
constexpr u64 kGiB = 1024 * kMiB;
constexpr u64 kPageSize = 4 * kKiB;

// A span of virtual time, or a point in it counted from the start of the timeline.
using Nanos = i64;
constexpr Nanos kMicrosecond = 1000;
constexpr Nanos kMillisecond = 1000 * kMicrosecond;
constexpr Nanos kSecond = 1000 * kMillisecond;
constexpr Nanos kNever = INT64_MAX;

constexpr u64 align_down(u64 value, u64 alignment) { return value & ~(alignment - 1); }
constexpr u64 align_up(u64 value, u64 alignment) {
  return align_down(value + alignment - 1, alignment);
}
constexpr u64 page_down(u64 address) { return align_down(address, kPageSize); }
constexpr u64 page_up(u64 address) { return align_up(address, kPageSize); }

// The addresses or offsets from `start` up to, but not including, `end`.
struct Range {
  u64 start = 0;
  u64 end = 0;

  constexpr u64 size() const { return end - start; }
  constexpr bool empty() const { return end <= start; }
  constexpr bool contains(u64 address) const { return address >= start && address < end; }
  constexpr bool contains(Range other) const { return other.start >= start && other.end <= end; }
  constexpr bool overlaps(Range other) const { return other.start < end && start < other.end; }
  constexpr Range intersect(Range other) const {
    return {start > other.start ? start : other.start, end < other.end ? end : other.end};
  }
  constexpr bool operator==(const Range&) const = default;
};

// A base for objects that others point at, and that must therefore stay where they are.
class Pinned {
 public:
  Pinned() = default;
  Pinned(const Pinned&) = delete;
  Pinned& operator=(const Pinned&) = delete;
};

}  // namespace norn
