#include "kernel/mm/address_space.h"

#include <sys/mman.h>

#include "kernel/kernel.h"

namespace norn::kernel {
namespace {

using machine::kUserAddresses;
using machine::kWindow;

// Linux's default vm.max_map_count.
constexpr size_t kMappingsMax = 65'530;
constexpr u64 kLowMappingsTop = 2 * kGiB;

bool is_data(const Mapping& mapping) {
  return !mapping.shared && (mapping.protection & PROT_WRITE) != 0;
}

bool is_committed(const Mapping& mapping) {
  return is_data(mapping) && (mapping.flags & Mapping::kNoReserve) == 0;
}

Mapping slice(const Mapping& mapping, Range part) {
  Mapping piece = mapping;
  piece.range = part;
  if (mapping.backing != nullptr) piece.offset += part.start - mapping.range.start;
  return piece;
}

bool continues(const Mapping& low, const Mapping& high) {
  return low.range.end == high.range.start && low.protection == high.protection &&
         low.shared == high.shared && low.flags == high.flags && low.backing == high.backing &&
         (low.backing == nullptr || low.offset + low.range.size() == high.offset);
}

}  // namespace

AddressSpace::AddressSpace(Kernel& kernel)
    : kernel_(kernel),
      serial_(++kernel.spaces_created),
      id_(kernel.machine.create_space(*this)),
      memory_(kernel.machine, id_, kernel.digest) {}

AddressSpace::AddressSpace(Kernel& kernel, const AddressSpace& parent)
    : image(parent.image),
      kernel_(kernel),
      serial_(++kernel.spaces_created),
      id_(kernel.machine.copy_space(parent.id_, *this)),
      memory_(kernel.machine, id_, kernel.digest) {
  for (const auto& [end, mapping] : parent.mappings_) {
    if ((mapping.flags & (Mapping::kDontFork | Mapping::kWipeOnFork)) != 0) {
      kernel.machine.unmap(id_, mapping.range);
    }
    if ((mapping.flags & Mapping::kDontFork) != 0) continue;
    account(mappings_.emplace_hint(mappings_.end(), end, mapping)->second, 1);
  }
}

AddressSpace::~AddressSpace() {
  kernel_.machine.destroy_space(id_);
  for (const auto& [end, mapping] : mappings_) account(mapping, -1);
}

const Mapping* AddressSpace::find(u64 address) const {
  const auto it = mappings_.upper_bound(address);
  return it != mappings_.end() && it->second.range.contains(address) ? &it->second : nullptr;
}

bool AddressSpace::is_mapped(Range range) const {
  while (!range.empty()) {
    const Mapping* mapping = find(range.start);
    if (mapping == nullptr) return false;
    range.start = mapping->range.end;
  }
  return true;
}

bool AddressSpace::is_free(Range range) const {
  const auto it = mappings_.upper_bound(range.start);
  return !range.empty() && kUserAddresses.contains(range) && !range.overlaps(kWindow) &&
         (it == mappings_.end() || it->second.range.start >= range.end);
}

u64 AddressSpace::resident_estimate_bytes() const {
  // Thread stacks and other reservations are mostly untouched, and all else mostly touched.
  return std::min(committed_bytes_ + image.code.size(), kernel_.hardware.memory_bytes);
}

std::optional<machine::Region> AddressSpace::region_at(u64 address) const {
  const Mapping* mapping = find(address);
  if (mapping == nullptr) return std::nullopt;
  machine::Region region{mapping->range, mapping->protection, mapping->shared};
  if (mapping->backing != nullptr && mapping->backing->blob != nullptr) {
    region.blob = mapping->backing->blob->id();
    region.offset = mapping->offset;
    region.aliased = mapping->backing->blob->writable_mappings() > 0;
  }
  return region;
}

// Bookkeeping

void AddressSpace::account(const Mapping& mapping, i64 sign) {
  const u64 bytes = mapping.range.size() * sign;
  mapped_bytes_ += bytes;
  if (is_committed(mapping)) committed_bytes_ += bytes;
  if (is_data(mapping)) {
    data_bytes_ += bytes;
    kernel_.data_bytes += bytes;
  }
  if (!mapping.shared || !mapping.backing->may_write) return;
  if (sign > 0) {
    mapping.backing->blob->add_writable_mapping();
  } else {
    mapping.backing->blob->remove_writable_mapping();
  }
}

void AddressSpace::insert(Mapping mapping) {
  const Range range = mapping.range;
  account(mappings_.emplace(range.end, std::move(mapping)).first->second, 1);
  merge_around(range);
}

void AddressSpace::erase(Range range) {
  split_at(range.start);
  split_at(range.end);
  for (auto it = mappings_.upper_bound(range.start);
       it != mappings_.end() && it->first <= range.end;) {
    account(it->second, -1);
    it = mappings_.erase(it);
  }
  if (range.end > search_start_ && range.start < kMappingsTop) {
    const auto above = mappings_.upper_bound(range.start);
    search_start_ =
        above == mappings_.end() ? kMappingsTop : std::min(above->second.range.start, kMappingsTop);
  }
}

void AddressSpace::split_at(u64 address) {
  const auto it = mappings_.upper_bound(address);
  if (it == mappings_.end() || it->second.range.start >= address) return;
  const Mapping whole = it->second;
  it->second = slice(whole, {address, whole.range.end});
  account(it->second, 1);
  account(mappings_.emplace(address, slice(whole, {whole.range.start, address})).first->second, 1);
  account(whole, -1);
}

void AddressSpace::merge_around(Range range) {
  for (auto low = mappings_.lower_bound(range.start);
       low != mappings_.end() && low->first <= range.end;) {
    const auto high = std::next(low);
    if (high != mappings_.end() && continues(low->second, high->second)) {
      account(high->second, -1);
      high->second = slice(low->second, {low->second.range.start, high->first});
      account(high->second, 1);
      account(low->second, -1);
      mappings_.erase(low);
    }
    low = high;
  }
}

// Linux's heuristic refuses one request for more than all memory. The second bound, a strict one
// set far out, is for a guest that allocates without end and writes only zeros.
Status AddressSpace::check_commit(const Mapping& mapping) const {
  constexpr u64 kCommitSlackBytes = 4 * kGiB;
  const u64 memory = kernel_.hardware.memory_bytes;
  const u64 size = mapping.range.size();
  if (is_committed(mapping) &&
      (size > memory || committed_bytes_ + size > 2 * memory + kCommitSlackBytes)) {
    return Errno{ENOMEM};
  }
  return {};
}

// Placement

Result<u64> AddressSpace::find_gap(u64 size, u64 top, u64& largest_skipped) const {
  auto above = mappings_.upper_bound(top);
  if (above != mappings_.end()) top = std::min(top, above->second.range.start);
  for (;;) {
    const u64 floor = above == mappings_.begin() ? kUserAddresses.start : std::prev(above)->first;
    if (top >= floor + size) {
      if (!kWindow.overlaps({top - size, top})) return top - size;
      if (kWindow.start >= floor + size) return kWindow.start - size;
    }
    if (above == mappings_.begin()) return Errno{ENOMEM};
    largest_skipped = std::max(largest_skipped, top - std::min(top, floor));
    top = (--above)->second.range.start;
  }
}

Result<u64> AddressSpace::choose_address(Range wanted, Placement placement) {
  if (is_free(wanted)) return wanted.start;
  if (placement == Placement::kLow2GiB) {
    u64 unused = 0;
    return find_gap(wanted.size(), kLowMappingsTop, unused);
  }
  if (placement == Placement::kHint) {
    if (wanted.size() <= largest_skipped_gap_) {
      search_start_ = kMappingsTop;
      largest_skipped_gap_ = 0;
    }
    const u64 address = TRY(find_gap(wanted.size(), search_start_, largest_skipped_gap_));
    search_start_ = address + wanted.size();
    return address;
  }
  if (wanted.end < wanted.start || wanted.end > kUserAddresses.end) return Errno{ENOMEM};
  if (wanted.start < kUserAddresses.start) return Errno{EPERM};
  if (wanted.overlaps(kWindow)) {
    kernel_.note_unsupported("a fixed mapping between 0x560000000000 and 0x568000000000");
    return Errno{ENOMEM};
  }
  if (placement == Placement::kNoReplace) return Errno{EEXIST};
  return wanted.start;
}

// Changes

Result<u64> AddressSpace::map(Mapping mapping, Placement placement) {
  const u64 size = mapping.range.size();
  if (size > kUserAddresses.end || mappings_.size() >= kMappingsMax) return Errno{ENOMEM};
  TRY(check_commit(mapping));
  const u64 address = TRY(choose_address(mapping.range, placement));
  mapping.range = {address, address + size};
  unmap(mapping.range);
  insert(std::move(mapping));
  return address;
}

void AddressSpace::unmap(Range range) {
  if (range.empty() || is_free(range)) return;
  kernel_.machine.unmap(id_, range);
  erase(range);
}

// Like Linux, it stops at the first hole or refusal and keeps what it has done.
template <class Change>
Status AddressSpace::change(Range range, Change change_one) {
  if (mappings_.size() >= kMappingsMax) return Errno{ENOMEM};
  Status status;
  for (u64 at = range.start; at < range.end && status.ok();) {
    const Mapping* found = find(at);
    if (found == nullptr) {
      status = Errno{ENOMEM};
      break;
    }
    const Mapping before = slice(*found, range.intersect(found->range));
    Mapping after = before;
    status = change_one(after);
    at = after.range.end;
    if (!status.ok() || (after.protection == before.protection && after.flags == before.flags)) {
      continue;
    }
    split_at(after.range.start);
    split_at(after.range.end);
    account(after, 1);
    account(before, -1);
    mappings_.at(at) = after;
    if (after.protection != before.protection) {
      kernel_.machine.protect(id_, after.range, after.protection);
    }
  }
  merge_around(range);
  return status;
}

Status AddressSpace::protect(Range range, int protection) {
  return change(range, [&](Mapping& mapping) -> Status {
    if (mapping.shared && !mapping.backing->may_write && (protection & PROT_WRITE) != 0) {
      return Errno{EACCES};
    }
    const bool was_committed = is_committed(mapping);
    mapping.protection = protection;
    return was_committed ? Status{} : check_commit(mapping);
  });
}

Status AddressSpace::change_flags(Range range, u8 set, u8 clear) {
  return change(range, [&](Mapping& mapping) -> Status {
    if ((set & Mapping::kWipeOnFork) != 0 && mapping.backing != nullptr) return Errno{EINVAL};
    mapping.flags = (mapping.flags | set) & ~clear;
    return {};
  });
}

Status AddressSpace::discard(Range range) {
  for (auto it = mappings_.upper_bound(range.start);
       it != mappings_.end() && it->second.range.start < range.end; ++it) {
    if (!it->second.shared) kernel_.machine.discard(id_, range.intersect(it->second.range));
  }
  return is_mapped(range) ? Status{} : Errno{ENOMEM};
}

Result<u64> AddressSpace::remap(Range old, u64 new_size, int flags, u64 new_address) {
  const Mapping* found = find(old.start);
  if (found == nullptr) return Errno{EFAULT};
  const bool must_move = (flags & (MREMAP_FIXED | MREMAP_DONTUNMAP)) != 0;
  if (new_size <= old.size() && !must_move) {
    unmap({old.start + new_size, old.end});
    return old.start;
  }
  if (old.empty() && !found->shared) return Errno{EINVAL};
  if (old.start + std::min(old.size(), new_size) > found->range.end) return Errno{EFAULT};

  const Mapping resized = slice(*found, {old.start, old.start + new_size});
  if (new_size > old.size()) {
    Mapping growth = slice(resized, {old.end, resized.range.end});
    TRY(check_commit(growth));
    if (!must_move && is_free(growth.range)) {
      insert(std::move(growth));
      return old.start;
    }
  }
  if ((flags & MREMAP_MAYMOVE) == 0 || mappings_.size() >= kMappingsMax) return Errno{ENOMEM};
  return relocate(resized, old, flags, new_address);
}

Result<u64> AddressSpace::relocate(Mapping moved, Range old, int flags, u64 new_address) {
  const u64 size = moved.range.size();
  const bool fixed = (flags & MREMAP_FIXED) != 0;
  const u64 wanted = fixed ? new_address : 0;
  const u64 address =
      TRY(choose_address({wanted, wanted + size}, fixed ? Placement::kReplace : Placement::kHint));
  moved.range = {address, address + size};
  unmap(moved.range);
  unmap({old.start + size, old.end});
  old.end = std::min(old.end, old.start + size);
  insert(std::move(moved));
  if (old.empty()) return address;
  kernel_.machine.move(id_, old, address);
  if ((flags & MREMAP_DONTUNMAP) == 0) erase(old);
  return address;
}

}  // namespace norn::kernel
