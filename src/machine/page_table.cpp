#include "machine/page_table.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

namespace norn::machine {
namespace {

constexpr u32 kFanoutBits = 6;
constexpr u32 kFanout = 1 << kFanoutBits;
constexpr Range kEverything{0, UINT64_MAX};

// What one entry of a node at `level` covers. Leaves are at level 0.
constexpr u64 entry_bytes(u32 level) { return kPageSize << (kFanoutBits * level); }
constexpr u32 index_at(u32 level, u64 address) { return address / entry_bytes(level) % kFanout; }

}  // namespace

struct PageTable::Node {
  union Entry {
    Node* child;
    PageId page;
  };

  u32 references = 1;
  u32 level = 0;
  std::array<Entry, kFanout> entries{};

  u64 covered_bytes() const { return entry_bytes(level + 1); }
};

PageTable::PageTable(const PageTable& other)
    : store_(other.store_), root_(other.root_), page_count_(other.page_count_) {
  if (root_ != nullptr) ++root_->references;
}

PageTable::PageTable(PageTable&& other) noexcept
    : store_(other.store_),
      root_(std::exchange(other.root_, nullptr)),
      page_count_(std::exchange(other.page_count_, 0)) {}

PageTable& PageTable::operator=(PageTable other) noexcept {
  std::swap(root_, other.root_);
  page_count_ = other.page_count_;
  return *this;
}

PageTable::~PageTable() { release(root_); }

void PageTable::release(Node* node) {
  if (node == nullptr || --node->references > 0) return;
  for (const Node::Entry entry : node->entries) {
    if (node->level > 0) {
      release(entry.child);
    } else if (entry.page != 0) {
      store_->release(entry.page);
    }
  }
  store_->index_bytes -= sizeof(Node);
  delete node;
}

PageTable::Node* PageTable::unshare(Node*& node, u32 level) {
  if (node != nullptr && node->references == 1) return node;
  auto* copy = new Node{.level = level};
  store_->index_bytes += sizeof(Node);
  if (node != nullptr) {
    --node->references;
    copy->entries = node->entries;
    for (const Node::Entry entry : copy->entries) {
      if (level > 0 && entry.child != nullptr) ++entry.child->references;
      if (level == 0 && entry.page != 0) store_->retain(entry.page);
    }
  }
  node = copy;
  return copy;
}

PageId PageTable::get(u64 address) const {
  if (root_ == nullptr || address >= root_->covered_bytes()) return 0;
  for (const Node* node = root_; node != nullptr;) {
    const Node::Entry entry = node->entries[index_at(node->level, address)];
    if (node->level == 0) return entry.page;
    node = entry.child;
  }
  return 0;
}

const u8* PageTable::data(u64 address) const {
  const PageId page = get(address);
  return page == 0 ? nullptr : store_->data(page);
}

PageId& PageTable::slot(u64 address) {
  unshare(root_, root_ == nullptr ? 0 : root_->level);
  // The tree is only as tall as its highest address needs, so a small file has a single node.
  while (address >= root_->covered_bytes()) {
    Node* taller = nullptr;
    unshare(taller, root_->level + 1)->entries[0].child = root_;
    root_ = taller;
  }
  Node* node = root_;
  while (node->level > 0) {
    node = unshare(node->entries[index_at(node->level, address)].child, node->level - 1);
  }
  return node->entries[index_at(0, address)].page;
}

void PageTable::set(u64 address, PageId page) {
  const PageId old = std::exchange(slot(address), page);
  if (old != 0) store_->release(old);
  page_count_ += static_cast<u64>(page != 0) - static_cast<u64>(old != 0);
}

u8* PageTable::writable_data(u64 address) {
  const PageId page = slot(address);
  return page != 0 && store_->is_writable(page) ? store_->data(page) : nullptr;
}

bool PageTable::update(u64 address, const u8* bytes) {
  const u8* old = data(address);
  if (old != nullptr && std::memcmp(old, bytes, kPageSize) == 0) return false;
  set(address, store_->intern(bytes));
  return true;
}

void PageTable::erase(Range range) {
  u64 erased = 0;
  for_each(range, [&](u64, PageId) { ++erased; });
  if (erased == 0) return;
  page_count_ -= erased;
  erase(root_, 0, range);
}

void PageTable::erase(Node*& node, u64 base, Range range) {
  if (node == nullptr || !range.overlaps({base, base + node->covered_bytes()})) return;
  if (range.contains(Range{base, base + node->covered_bytes()})) {
    return release(std::exchange(node, nullptr));
  }
  unshare(node, node->level);
  for (u32 i = 0; i < kFanout; ++i) {
    const u64 address = base + i * entry_bytes(node->level);
    Node::Entry& entry = node->entries[i];
    if (node->level > 0) {
      erase(entry.child, address, range);
    } else if (entry.page != 0 && range.contains(address)) {
      store_->release(std::exchange(entry.page, 0));
    }
  }
}

void PageTable::compare(const Node* from, const Node* to, u64 base, Range range,
                        const Visit& visit) {
  if (from == to) return;
  const u32 level = std::max(from == nullptr ? 0 : from->level, to == nullptr ? 0 : to->level);
  // A shorter tree stands for the first entry of the taller one.
  const auto entry = [level](const Node* node, u64 index) -> Node::Entry {
    if (node != nullptr && node->level == level) return node->entries[index];
    return {index == 0 ? const_cast<Node*>(node) : nullptr};
  };
  const u64 step = entry_bytes(level);
  const u64 first = range.start > base ? (range.start - base) / step : 0;
  for (u64 i = first; i < kFanout && base + i * step < range.end; ++i) {
    if (level > 0) {
      compare(entry(from, i).child, entry(to, i).child, base + i * step, range, visit);
    } else if (entry(from, i).page != entry(to, i).page) {
      visit(base + i * step, entry(to, i).page);
    }
  }
}

void PageTable::for_each(Range range, const Visit& visit) const {
  compare(nullptr, root_, 0, range, visit);
}

void PageTable::for_each_difference(const PageTable& target, const Visit& visit) const {
  compare(root_, target.root_, 0, kEverything, visit);
}

}  // namespace norn::machine
