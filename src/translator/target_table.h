#pragma once

#include <array>

#include "translator/flat_map.h"

namespace norn::translator {

// Leads one space's indirect branches from the keys of guest addresses to their headers.
// GS points at it. Translated code tries the slot that the low 16 bits select, and runtime.S
// searches the rest.
class TargetTable {
 public:
  explicit TargetTable(const u8* miss) : miss_(miss) {
    static_assert(sizeof slots_ == TARGETS_ALL_SLOTS);
    slots_.fill(miss);
  }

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
  const u8*& slot(u64 key) { return slots_[static_cast<u16>(key)]; }

  std::array<const u8*, 1 << 16> slots_;
  FlatMap<const u8*> all_;
  const u8* miss_;
};

}  // namespace norn::translator
