#include "machine/spaces.h"

#include <algorithm>
#include <unordered_set>

#include "base/hash.h"
#include "machine/host_memory.h"

namespace norn::machine {
namespace {

// Past this, the space that ran longest ago gives up its process, so that a fork bomb stays small.
constexpr size_t kProcessesMax = 256;
// With fewer idle processes than this, a new program gets a new one and leaves theirs as they are.
constexpr size_t kPoolWanted = 16;
// An idle process with more than this mapped gives it back.
constexpr u64 kIdleBytesMax = 256 * kMiB;

}  // namespace

Spaces::Spaces(const std::vector<const Layout*>& layouts, HostProcesses& processes,
               PageStore& store, Blobs& blobs, translator::Translator& translator)
    : layouts_(layouts),
      processes_(processes),
      store_(store),
      blobs_(blobs),
      translator_(translator) {}

void Spaces::create(SpaceId id, PageTable pages) {
  while (slots_.size() <= static_cast<size_t>(id)) slots_.push_back({PageTable(store_)});
  slot(id).pages = std::move(pages);
}

void Spaces::destroy(SpaceId id) {
  release(slot(id));
  slot(id).pages = PageTable(store_);
}

void Spaces::release(Slot& entry) {
  entry.current = false;
  if (entry.host == nullptr) return;
  if (entry.host->mapped_private_bytes() > kIdleBytesMax) {
    processes_.enter(entry.host->process);
    entry.host->clear();
  }
  pool_.push_back(std::move(entry.host));
}

void Spaces::evict_one() {
  const auto age = [](const Slot& entry) { return entry.host ? entry.host->last_use : UINT64_MAX; };
  const auto oldest = std::ranges::min_element(slots_, {}, age);
  oldest->pages = capture(static_cast<SpaceId>(oldest - slots_.begin()));
  release(*oldest);
}

std::unique_ptr<HostSpace> Spaces::acquire(u64 likeness) {
  if (pool_.empty() && process_count_ >= kProcessesMax) evict_one();
  const auto alike = std::find_if(pool_.rbegin(), pool_.rend(),
                                  [&](const auto& host) { return host->likeness == likeness; });
  if (alike == pool_.rend() && pool_.size() < kPoolWanted && process_count_ < kProcessesMax) {
    auto host = std::make_unique<HostSpace>(store_, blobs_, translator_);
    processes_.spawn(host->process);
    ++process_count_;
    processes_.enter(host->process);
    set_fault_resolver_of_this_process(*host);
    return host;
  }
  const auto chosen = alike == pool_.rend() ? pool_.begin() : std::prev(alike.base());
  std::unique_ptr<HostSpace> host = std::move(*chosen);
  pool_.erase(chosen);
  return host;
}

void Spaces::bind(SpaceId id) {
  const Layout& layout = *layouts_[static_cast<size_t>(id)];
  Slot& entry = slot(id);
  if (entry.host != nullptr && entry.host->likeness != layout.likeness()) release(entry);
  if (entry.host == nullptr) entry.host = acquire(layout.likeness());
  processes_.enter(entry.host->process);
  entry.host->adopt(layout, entry.pages);
  entry.pages = PageTable(store_);
  entry.current = true;
}

PageTable Spaces::capture(SpaceId id) {
  Slot& entry = slot(id);
  if (!entry.current) return entry.pages;
  if (entry.host->is_touched()) processes_.enter(entry.host->process);
  return entry.host->capture();
}

Spaces::Pages Spaces::capture() {
  Pages pages;
  pages.reserve(layouts_.size());
  for (u32 id = 0; id < layouts_.size(); ++id) {
    pages.push_back(layouts_[id] == nullptr ? PageTable(store_) : capture(SpaceId{id}));
  }
  return pages;
}

void Spaces::restore(const Pages& target) {
  for (u32 id = 0; id < std::max(slots_.size(), target.size()); ++id) {
    if (id < target.size() && layouts_[id] != nullptr) {
      create(SpaceId{id}, target[id]);
      slots_[id].current = false;
    } else if (id < slots_.size()) {
      destroy(SpaceId{id});
    }
  }
}

void Spaces::for_each_used_page(SpaceId id, const std::function<void(u64, const u8*)>& visit) {
  if (slot(id).current) return enter(id).for_each_used_page(visit);
  slot(id).pages.for_each(kUserAddresses, [&](u64 page, PageId stored) {
    if (!is_zero_page(store_.data(stored))) visit(page, store_.data(stored));
  });
}

bool Spaces::uses_more_than(u64 limit_bytes) {
  // Two ever tighter upper bounds, which caches can only loosen, spare most calls the count.
  const auto bound = [&](auto in_process) {
    u64 total = 0;
    for (const Slot& entry : slots_) {
      total += entry.current ? entry.host->stored_bytes() + in_process(*entry.host)
                             : entry.pages.page_count() * kPageSize;
    }
    return total;
  };
  if (bound([](HostSpace& host) { return host.mapped_private_bytes(); }) <= limit_bytes ||
      bound([](HostSpace& host) { return resident_anonymous_bytes(host.process.pid); }) <=
          limit_bytes) {
    return false;
  }
  std::unordered_set<u64> distinct;
  for (u32 id = 0; id < slots_.size(); ++id) {
    for_each_used_page(SpaceId{id}, [&](u64 page, const u8* bytes) {
      distinct.insert(mix(page, hash64(bytes, kPageSize)));
    });
  }
  return distinct.size() * kPageSize > limit_bytes;
}

u64 Spaces::private_bytes(SpaceId id) {
  u64 total = 0;
  for_each_used_page(id, [&](u64, const u8*) { total += kPageSize; });
  return total;
}

}  // namespace norn::machine
