#pragma once

#include <functional>

#include "machine/page_store.h"

namespace norn::machine {

// A map from page-aligned addresses or offsets to stored pages. Copies share their nodes, so a
// copy is free and comparing two costs only as much as they differ.
class PageTable {
 public:
  using Visit = std::function<void(u64 address, PageId page)>;

  explicit PageTable(PageStore& store) : store_(&store) {}
  PageTable(const PageTable& other);
  PageTable(PageTable&& other) noexcept;
  PageTable& operator=(PageTable other) noexcept;
  ~PageTable();

  PageStore& store() const { return *store_; }
  u64 page_count() const { return page_count_; }

  PageId get(u64 address) const;
  // Null if there is no page.
  const u8* data(u64 address) const;
  // Takes over the caller's reference.
  void set(u64 address, PageId page);
  // The page's bytes, if no other table or address shares them; otherwise null.
  u8* writable_data(u64 address);
  // Makes the page equal `bytes`, and returns whether it differed.
  bool update(u64 address, const u8* bytes);
  void erase(Range range);

  // In rising order. `visit` must not change this table.
  void for_each(Range range, const Visit& visit) const;
  // Visits each address where `target` differs, with `target`'s page or 0.
  void for_each_difference(const PageTable& target, const Visit& visit) const;

 private:
  struct Node;

  void release(Node* node);
  Node* unshare(Node*& node, u32 level);
  PageId& slot(u64 address);
  void erase(Node*& node, u64 base, Range range);
  static void compare(const Node* from, const Node* to, u64 base, Range range, const Visit& visit);

  PageStore* store_;
  Node* root_ = nullptr;
  u64 page_count_ = 0;
};

}  // namespace norn::machine
