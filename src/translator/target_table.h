#pragma once

#include <algorithm>

#include "translator/flat_map.h"

namespace norn::translator {

// Leads one space's indirect branches from the keys of guest addresses to their headers.
// Translated code tries the slot that the low 16 bits select, and runtime.S searches the rest.
class TargetTable {
 public:
  explicit TargetTable(const u8* miss) : miss_(miss) { std::fill_n(&slot(0), kSlots, miss); }

  // The address of the first slot, in words. Its low 16 bits are zero, to be replaced by a key's.
  u64 first_slot() const {
    return align_up(reinterpret_cast<u64>(memory_.get()) / sizeof(u8*), kSlots);
  }
  const FlatMap<const u8*>& all() const { return all_; }

  const u8* find(u64 key) const { return all_.get(key); }

  void add(u64 key, const u8* header) {
    all_.set(key, header);
    slot(key) = header;
  }

  void remove(u64 key) {
    if (all_.get(key) == nullptr) return;
    all_.set(key, nullptr);
    slot(key) = miss_;
  }

  void clear() {
    all_.for_each([&](u64 key, const u8*) { slot(key) = miss_; });
    all_.clear();
  }

 private:
  static constexpr size_t kSlots = 1 << 16;

  const u8*& slot(u64 key) {
    return *reinterpret_cast<const u8**>((first_slot() + key % kSlots) * sizeof(u8*));
  }

  // Half of it, lost to alignment, is never touched.
  std::unique_ptr<const u8*[]> memory_ = std::make_unique_for_overwrite<const u8*[]>(2 * kSlots);
  FlatMap<const u8*> all_;
  const u8* miss_;
};

}  // namespace norn::translator
