#include "machine/shared_heap.h"

#include <algorithm>
#include <bit>
#include <new>

#include "base/check.h"
#include "machine/host_memory.h"

namespace norn::machine {
namespace {

constexpr u64 kStateHeapBytes = 8 * kGiB;
constexpr u64 kCacheHeapBytes = 32 * kGiB;

// Stands just before each allocation.
struct alignas(16) Header {
  u64 free_link;  // Where a free block keeps its successor.
  u32 size_class;
  u32 block_offset;
};

// Sizes go up by 16 bytes to 64, and from there in four steps to each doubling.
u32 class_of(size_t size) {
  const size_t units = (size - 1) / sizeof(Header);
  if (units < 4) return units;
  const auto shift = static_cast<u32>(std::bit_width(units)) - 3;
  return shift * 4 + static_cast<u32>(units >> shift);
}

size_t size_of(u32 size_class) {
  if (size_class < 4) return (size_class + 1) * sizeof(Header);
  return (size_t{size_class % 4 + 5} << (size_class / 4 - 1)) * sizeof(Header);
}

}  // namespace

SharedHeap::SharedHeap(std::span<u8> memory)
    : top_(memory.data() + align_up(sizeof(SharedHeap), sizeof(Header))),
      end_(memory.data() + memory.size()) {}

SharedHeap& SharedHeap::create(std::span<u8> memory) {
  return *new (memory.data()) SharedHeap(memory);
}

void* SharedHeap::allocate(size_t size, size_t alignment) {
  alignment = std::max(alignment, sizeof(Header));
  if (size > kCacheHeapBytes) fail("internal error: an absurd allocation");
  const u32 size_class = class_of(size + alignment);
  auto* block = reinterpret_cast<u8*>(free_[size_class]);
  if (block != nullptr) {
    free_[size_class] = free_[size_class]->next;
  } else {
    if (size_of(size_class) > static_cast<size_t>(end_ - top_))
      fail("the simulation's heap is full");
    block = top_;
    top_ += size_of(size_class);
  }
  u8* payload = pointer_to(align_up(address_of(block) + sizeof(Header), alignment));
  reinterpret_cast<Header*>(payload)[-1] = {0, size_class, static_cast<u32>(payload - block)};
  return payload;
}

void SharedHeap::release(void* pointer) {
  const Header header = static_cast<Header*>(pointer)[-1];
  NORN_CHECK(header.size_class < kSizeClasses && header.block_offset != 0);
  // Zeroed so that a second release fails the check above.
  static_cast<Header*>(pointer)[-1].block_offset = 0;
  auto* block = reinterpret_cast<FreeBlock*>(static_cast<u8*>(pointer) - header.block_offset);
  block->next = free_[header.size_class];
  free_[header.size_class] = block;
}

Range SharedHeap::used() const { return {address_of(this), page_up(address_of(top_))}; }

void create_shared_heaps() {
  shared_heaps = {&SharedHeap::create(map_shared(kStateHeapBytes)),
                  &SharedHeap::create(map_shared(kCacheHeapBytes))};
}

}  // namespace norn::machine
