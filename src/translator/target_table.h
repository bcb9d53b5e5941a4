#pragma once

#include <array>

#include "translator/flat_map.h"

namespace norn::translator {

// Leads one space's indirect branches from guest addresses to the headers of their translations.
// GS points at it. Translated code tries the slot that the low 16 bits select, and runtime.S
// searches the rest.
class TargetTable {
 public:
  explicit TargetTable(const u8* miss) : miss_(miss) {
    static_assert(sizeof slots_ == TARGETS_ALL_SLOTS);
    slots_.fill(miss);
  }

  const u8* find(u64 pc) const { return all_.get(pc); }

  void add(u64 pc, const u8* header) {
    all_.set(pc, header);
    slot(pc) = header;
  }

  void remove(u64 pc) {
    if (all_.get(pc) == nullptr) return;
    all_.set(pc, nullptr);
    slot(pc) = miss_;
  }

  void clear() {
    all_.for_each([&](u64 pc, const u8*) { slot(pc) = miss_; });
    all_.clear();
  }

 private:
  const u8*& slot(u64 pc) { return slots_[static_cast<u16>(pc)]; }

  std::array<const u8*, 1 << 16> slots_;
  FlatMap<const u8*> all_;
  const u8* miss_;
};

}  // namespace norn::translator
