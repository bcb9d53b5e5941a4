// Linked into programs that host a simulation: `new` obeys HeapScope.

#include <cstdlib>
#include <new>

#include "base/check.h"
#include "base/heap_scope.h"
#include "machine/shared_heap.h"

namespace {

using norn::Heap;
using norn::machine::shared_heaps;

void* allocate(size_t size, size_t alignment) {
  if (norn::current_heap == Heap::kState) return shared_heaps.state->allocate(size, alignment);
  if (norn::current_heap == Heap::kCache) return shared_heaps.cache->allocate(size, alignment);
  void* memory = std::aligned_alloc(alignment, norn::align_up(size, alignment));
  if (memory == nullptr) norn::fail("out of memory");
  return memory;
}

void release(void* pointer) {
  for (auto* heap : {shared_heaps.state, shared_heaps.cache}) {
    if (heap != nullptr && heap->owns(pointer)) return heap->release(pointer);
  }
  std::free(pointer);
}

}  // namespace

// The array and nothrow forms call these.
void* operator new(size_t size) { return allocate(size, alignof(std::max_align_t)); }
void* operator new(size_t size, std::align_val_t alignment) {
  return allocate(size, static_cast<size_t>(alignment));
}
void operator delete(void* pointer) noexcept { release(pointer); }
void operator delete(void* pointer, size_t /*size*/) noexcept { release(pointer); }
void operator delete(void* pointer, std::align_val_t /*alignment*/) noexcept { release(pointer); }
void operator delete(void* pointer, size_t /*size*/, std::align_val_t /*alignment*/) noexcept {
  release(pointer);
}
