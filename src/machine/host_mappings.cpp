#include "machine/host_mappings.h"

#include <cstring>

#include "base/check.h"
#include "machine/host_memory.h"
#include "machine/window.h"

namespace norn::machine {
namespace {

constexpr int kReadWrite = PROT_READ | PROT_WRITE;

// Guest code never runs where it is mapped, and on x86 whatever is accessible is readable.
int host_protection(int guest) { return guest == 0 ? 0 : PROT_READ | (guest & PROT_WRITE); }

void protect(Range range, int protection) {
  if (mprotect(pointer_to(range.start), range.size(), protection) != 0) fail_with_errno("mprotect");
}

void map(Range range, int protection, int flags, int fd = -1, u64 offset = 0) {
  if (mmap(pointer_to(range.start), range.size(), protection, flags | MAP_FIXED | MAP_NORESERVE, fd,
           static_cast<off_t>(offset)) == MAP_FAILED) {
    fail_with_errno("cannot map guest memory");
  }
}

void reserve(Range range) {
  for (const Range side : {Range{0, kWindow.start}, Range{kWindow.end, UINT64_MAX}}) {
    const Range part = range.intersect(side);
    if (!part.empty()) map(part, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS);
  }
}

u64 private_size(const HostMapping& mapping) {
  return mapping.kind == HostMapping::Kind::kSharedFile ? 0 : mapping.range.size();
}

}  // namespace

HostMapping HostMapping::slice(Range part) const {
  HostMapping piece = *this;
  piece.range = part;
  if (kind != Kind::kAnonymous) piece.offset += part.start - range.start;
  return piece;
}

HostMapping* HostMappings::find(u64 address) {
  const auto it = mappings_.upper_bound(address);
  return it != mappings_.end() && it->second.range.contains(address) ? &it->second : nullptr;
}

Range HostMappings::gap_around(u64 address, Range bounds) const {
  const auto next = mappings_.upper_bound(address);
  return bounds.intersect({next == mappings_.begin() ? 0 : std::prev(next)->first,
                           next == mappings_.end() ? UINT64_MAX : next->second.range.start});
}

HostMappings::Map::iterator HostMappings::isolate(Range range) {
  for (const u64 cut : {range.start, range.end}) {
    HostMapping* mapping = find(cut);
    if (mapping == nullptr || mapping->range.start == cut) continue;
    mappings_.emplace(cut, mapping->slice({mapping->range.start, cut}));
    *mapping = mapping->slice({cut, mapping->range.end});
  }
  return mappings_.upper_bound(range.start);
}

void HostMappings::add(const HostMapping& mapping, int fd, bool filling) {
  const int flags = mapping.kind == HostMapping::Kind::kSharedFile ? MAP_SHARED
                    : fd < 0                                       ? MAP_PRIVATE | MAP_ANONYMOUS
                                                                   : MAP_PRIVATE;
  map(mapping.range, filling ? kReadWrite : host_protection(mapping.protection), flags, fd,
      mapping.offset);
  if (!filling) protect_watched(mapping);
  mappings_.emplace(mapping.range.end, mapping);
  private_bytes_ += private_size(mapping);
}

void HostMappings::remove(Range range) {
  Range hull{range.end, range.start};
  for_each_in(range, [&](HostMapping& mapping) {
    hull = {std::min(hull.start, mapping.range.start), mapping.range.end};
    private_bytes_ -= private_size(mapping);
    mappings_.erase(hull.end);
  });
  reserve(hull);
}

bool HostMappings::move(const HostMapping& mapping, u64 to) {
  const Range from = mapping.range;
  if (mremap(pointer_to(from.start), from.size(), from.size(), MREMAP_MAYMOVE | MREMAP_FIXED,
             pointer_to(to)) == MAP_FAILED) {
    reserve({to, to + from.size()});
    return false;
  }
  reserve(from);
  HostMapping moved = mapping;
  moved.range = {to, to + from.size()};
  mappings_.erase(from.end);
  mappings_.emplace(moved.range.end, moved);
  return true;
}

void HostMappings::apply_protection(const HostMapping& mapping) {
  protect(mapping.range, host_protection(mapping.protection));
  protect_watched(mapping);
}

void HostMappings::protect_watched(const HostMapping& mapping) {
  if ((mapping.protection & PROT_WRITE) == 0) return;
  for (auto it = watched_.lower_bound(mapping.range.start);
       it != watched_.end() && *it < mapping.range.end; ++it) {
    protect({*it, *it + kPageSize}, PROT_READ);
  }
}

void HostMappings::watch(u64 page) {
  if (!watched_.insert(page).second) return;
  if (const HostMapping* mapping = find(page)) {
    protect_watched(mapping->slice({page, page + kPageSize}));
  }
}

void HostMappings::unwatch(Range range) {
  for (auto it = watched_.lower_bound(range.start); it != watched_.end() && *it < range.end;) {
    const HostMapping* mapping = find(*it);
    if (mapping != nullptr && (mapping->protection & PROT_WRITE) != 0) {
      protect({*it, *it + kPageSize}, kReadWrite);
    }
    it = watched_.erase(it);
  }
}

void HostMappings::overwrite(const HostMapping& mapping, u64 page, const u8* bytes) {
  const bool guarded = (mapping.protection & PROT_WRITE) == 0 || is_watched(page);
  if (guarded) protect({page, page + kPageSize}, kReadWrite);
  if (bytes != nullptr) {
    std::memcpy(pointer_to(page), bytes, kPageSize);
  } else {
    std::memset(pointer_to(page), 0, kPageSize);
  }
  if (guarded) apply_protection(mapping.slice({page, page + kPageSize}));
}

}  // namespace norn::machine
