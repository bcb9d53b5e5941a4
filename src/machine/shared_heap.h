#pragma once

#include <array>
#include <span>

#include "base/types.h"

namespace norn::machine {

// An allocator that keeps all its books inside the memory that it hands out, so that copying
// `used()` copies the heap.
class SharedHeap : Pinned {
 public:
  static SharedHeap& create(std::span<u8> memory);

  void* allocate(size_t size, size_t alignment);
  void release(void* pointer);

  bool owns(const void* pointer) const { return pointer >= this && pointer < end_; }
  // Whole pages. All beyond them is zeros.
  Range used() const;

 private:
  struct FreeBlock {
    FreeBlock* next;
  };
  static constexpr size_t kSizeClasses = 160;

  explicit SharedHeap(std::span<u8> memory);

  u8* top_;
  u8* end_;
  std::array<FreeBlock*, kSizeClasses> free_{};
};

// The worker's two heaps. Set once, before any other host process exists.
struct SharedHeaps {
  SharedHeap* state = nullptr;
  SharedHeap* cache = nullptr;
};
inline SharedHeaps shared_heaps;

void create_shared_heaps();

}  // namespace norn::machine
