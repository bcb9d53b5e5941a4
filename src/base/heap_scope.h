#pragma once

#include <utility>

#include "base/types.h"

namespace norn {

// Where `new` takes memory from inside a worker. `delete` finds the heap by address.
// Other programs have only malloc, and ignore this.
enum class Heap : u8 {
  kPrivate,  // malloc: seen by one host process only, so for code that stays in the home process.
  kState,    // Shared and snapshotted: everything that a guest can observe.
  kCache,    // Shared and never restored: translations, host descriptors, stored pages, results.
};

// Travels with the worker's one thread of control from host process to host process.
inline Heap current_heap = Heap::kPrivate;

// Chooses the heap until the end of a block. No fiber switch may happen inside it.
class HeapScope : Pinned {
 public:
  explicit HeapScope(Heap heap) : outer_(std::exchange(current_heap, heap)) {}
  ~HeapScope() { current_heap = outer_; }

 private:
  Heap outer_;
};

}  // namespace norn
