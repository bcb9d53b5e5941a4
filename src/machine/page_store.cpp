#include "machine/page_store.h"

#include <cstring>
#include <utility>

#include "base/check.h"
#include "base/hash.h"
#include "base/heap_scope.h"
#include "machine/host_memory.h"

namespace norn::machine {
namespace {

constexpr u64 kStoreBytes = 128 * kGiB;
constexpr size_t kInitialBuckets = 1024;

}  // namespace

bool is_zero_page(const u8* data) {
  constexpr size_t kHead = 64;
  static constexpr u8 kZeros[kHead] = {};
  return std::memcmp(data, kZeros, kHead) == 0 &&
         std::memcmp(data, data + kHead, kPageSize - kHead) == 0;
}

PageStore::PageStore()
    : memory_(map_shared(kStoreBytes).data()), entries_(1), buckets_(kInitialBuckets) {}

PageId PageStore::intern(const u8* data) {
  const u64 hash = hash64(data, kPageSize);
  for (PageId page = bucket(hash); page != 0; page = entries_[page].next_in_bucket) {
    if (entries_[page].hash == hash && std::memcmp(this->data(page), data, kPageSize) == 0) {
      retain(page);
      return page;
    }
  }
  const PageId page = allocate();
  std::memcpy(this->data(page), data, kPageSize);
  entries_[page].hash = hash;
  link(page);
  return page;
}

void PageStore::link(PageId page) {
  entries_[page].interned = true;
  entries_[page].next_in_bucket = std::exchange(bucket(entries_[page].hash), page);
}

PageId PageStore::allocate() {
  if (free_.empty()) {
    if (entries_.size() * kPageSize >= kStoreBytes) fail("the page store is full");
    if (entries_.size() * kPageSize % kMemoryCheckBytes == 0) require_host_memory();
    if (entries_.size() == buckets_.size()) {
      buckets_.assign(buckets_.size() * 2, 0);
      for (PageId page = 1; page < entries_.size(); ++page) {
        if (entries_[page].interned) link(page);
      }
    }
    free_.push_back(entries_.size());
    entries_.emplace_back();
  }
  const PageId page = free_.back();
  free_.pop_back();
  entries_[page].references = 1;
  return page;
}

void PageStore::release(PageId page) {
  Entry& entry = entries_[page];
  if (--entry.references > 0) return;
  if (entry.interned) {
    PageId* link = &bucket(entry.hash);
    while (*link != page) link = &entries_[*link].next_in_bucket;
    *link = entry.next_in_bucket;
    entry.interned = false;
  }
  // Whoever drops a snapshot gets here, with any heap in scope.
  const HeapScope scope(Heap::kCache);
  free_.push_back(page);
}

}  // namespace norn::machine
