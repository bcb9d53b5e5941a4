#pragma once

#include <vector>

#include "base/types.h"

namespace norn::machine {

// 0 is no page.
using PageId = u32;

bool is_zero_page(const u8* data);

// Reference-counted pages for snapshots and blobs. Each call that returns an id gives the caller
// one reference.
class PageStore : Pinned {
 public:
  PageStore();

  // The one stored page that equals `data`. It never changes.
  PageId intern(const u8* data);
  // A page of undefined content, which its only owner may write.
  PageId allocate();
  void retain(PageId page) { ++entries_[page].references; }
  void release(PageId page);

  u8* data(PageId page) const { return memory_ + page * kPageSize; }
  bool is_writable(PageId page) const {
    return entries_[page].references == 1 && !entries_[page].interned;
  }
  u64 used_bytes() const { return (entries_.size() - 1 - free_.size()) * kPageSize + index_bytes; }

  // What the page tables over this store take.
  u64 index_bytes = 0;

 private:
  struct Entry {
    u64 hash = 0;
    PageId next_in_bucket = 0;
    u32 references : 31 = 0;
    bool interned : 1 = false;
  };

  PageId& bucket(u64 hash) { return buckets_[hash & (buckets_.size() - 1)]; }
  void link(PageId page);

  u8* memory_;
  std::vector<Entry> entries_;
  std::vector<PageId> buckets_;
  std::vector<PageId> free_;
};

}  // namespace norn::machine
