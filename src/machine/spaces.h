#pragma once

#include <memory>
#include <vector>

#include "machine/host_space.h"

namespace norn::machine {

// Gives address spaces their host processes, from a pool, when they first need one.
class Spaces : Pinned {
 public:
  using Pages = std::vector<PageTable>;  // By id.

  // `layouts` is state: by id, and null where there is no space.
  Spaces(const std::vector<const Layout*>& layouts, HostProcesses& processes, PageStore& store,
         Blobs& blobs, translator::Translator& translator);

  void create(SpaceId id, PageTable pages);
  void destroy(SpaceId id);
  // Moves the caller to the space's process, ready to touch its memory.
  HostSpace& enter(SpaceId id) {
    Slot& entry = slot(id);
    if (!entry.current) bind(id);
    processes_.enter(entry.host->process);
    entry.host->last_use = ++uses_;
    entry.host->prepare();
    return *entry.host;
  }
  // The private pages of a space that no host process holds at present; otherwise null.
  PageTable* dormant_pages(SpaceId id) { return slot(id).current ? nullptr : &slot(id).pages; }
  PageTable capture(SpaceId id);

  Pages capture();
  // `layouts` has been restored. Each space catches up when it is next entered.
  void restore(const Pages& target);

  bool uses_more_than(u64 limit_bytes);
  u64 private_bytes(SpaceId id);

 private:
  struct Slot {
    PageTable pages;  // The truth, unless `current`.
    std::unique_ptr<HostSpace> host;
    bool current = false;  // `host` holds this space as it is now.
  };

  Slot& slot(SpaceId id) { return slots_[static_cast<size_t>(id)]; }
  void bind(SpaceId id);
  std::unique_ptr<HostSpace> acquire(u64 likeness);
  void release(Slot& entry);
  void evict_one();
  void for_each_used_page(SpaceId id, const std::function<void(u64, const u8*)>& visit);

  const std::vector<const Layout*>& layouts_;
  HostProcesses& processes_;
  PageStore& store_;
  Blobs& blobs_;
  translator::Translator& translator_;
  std::vector<Slot> slots_;
  std::vector<std::unique_ptr<HostSpace>> pool_;  // Oldest first.
  size_t process_count_ = 0;
  u64 uses_ = 0;
};

}  // namespace norn::machine
