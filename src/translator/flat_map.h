#pragma once

#include <memory>

#include "base/types.h"
#include "translator/layout.h"

namespace norn::translator {

// A hash table from nonzero words to small values, simple enough for runtime.S to search.
// A key whose value is `Value{}` counts as absent, so assigning that erases it.
// Keys that differ only in their low `kNearBits` get neighbouring slots, which saves cache misses.
template <class Value, int kNearBits = 0>
class FlatMap : Pinned {
 public:
  FlatMap() {
    static_assert(offsetof(FlatMap, slots_) == FLAT_MAP_SLOTS &&
                  offsetof(FlatMap, mask_) == FLAT_MAP_MASK);
    clear();
  }
  ~FlatMap() { delete[] slots_; }

  Value get(u64 key) const { return find(key).value; }

  void set(u64 key, Value value) {
    if (used_ * 2 > mask_) rehash();
    Slot& slot = find(key);
    if (slot.key == 0) ++used_;
    slot = {key, value};
  }

  // At least as many as are present.
  u64 size_bound() const { return used_; }
  void clear() { reset(kMinSlots); }

  template <class Visitor>
  void for_each(Visitor visit) const {
    for (u64 i = 0; i <= mask_; ++i) {
      if (slots_[i].value != Value{}) visit(slots_[i].key, slots_[i].value);
    }
  }

 private:
  static constexpr u64 kMinSlots = 64;
  // Basic blocks are about this many bytes apart.
  static constexpr u64 kNearStride = 16;

  struct Slot {
    u64 key = 0;
    Value value{};
  };

  Slot& find(u64 key) const {
    for (u64 i = ((key >> kNearBits) * FLAT_MAP_MULTIPLIER >> 32) +
                 (key & ((1 << kNearBits) - 1)) / kNearStride;
         ; ++i) {
      Slot& slot = slots_[i & mask_];
      if (slot.key == key || slot.key == 0) return slot;
    }
  }

  // Returns the old slots.
  std::unique_ptr<Slot[]> reset(u64 count) {
    std::unique_ptr<Slot[]> old(slots_);
    slots_ = new Slot[count];
    mask_ = count - 1;
    used_ = 0;
    return old;
  }

  void rehash() {
    u64 present = 0;
    for_each([&](u64, Value) { ++present; });
    const u64 count = mask_ + 1;
    const std::unique_ptr<Slot[]> old = reset(present * 4 > count ? count * 2 : count);
    for (u64 i = 0; i < count; ++i) {
      if (old[i].value != Value{}) find(old[i].key) = old[i];
    }
    used_ = present;
  }

  Slot* slots_ = nullptr;
  u64 mask_ = 0;
  u64 used_ = 0;
};

}  // namespace norn::translator
