#pragma once

#include <map>
#include <vector>

#include "translator/architecture.h"
#include "translator/code_cache.h"
#include "translator/target_table.h"

namespace norn::translator {

// Which translations are valid in one address space.
class Space final : public SpaceCode, Pinned {
 public:
  Space(CodeCache& cache, CodeSource& source);
  ~Space() override;

  void invalidate(Range range) override;
  void revalidate() override;

  // A translation that is ready to run, if there is one.
  Entry* find(Flavour flavour, u64 pc);
  // Finds, revives or makes one. The arena must have room. Null if the code cannot be fetched.
  Entry* obtain(const Request& request);

  // As CodeCache::promote, unless the block is out of date.
  void promote(Block& head, const Block& previous);

  // Reads what can be executed from `pc` on, across regions. Returns how many bytes that is.
  size_t fetch(u64 pc, std::span<u8> out);

  // The guest wrote to a watched page.
  void note_write(u64 page);
  // Goes back to watching the pages that have been self-checking for long enough.
  void cool_pages() {
    if (cache_.clock() >= next_cooling_) cool_pages_now();
  }
  void discard(Block& block) { retire(block, Block::State::kDead); }

  void forget_target(const Block& block);
  void forget_everything();

  const TargetTable& targets() const { return targets_; }

 private:
  // A kFile region that this space has run code from.
  struct Binding {
    CodeRegion region;
    Unit* unit;
    std::vector<u64> targets;  // Its keys in `targets_`.
    u64 avoidable_misses = 0;
  };

  // A page that this space's own translations were made from.
  struct Page {
    CodeRegion::Kind kind = CodeRegion::Kind::kPrivate;
    bool watched = false;
    u32 recent_writes = 0;
    u32 times_hot = 0;
    u64 last_write = 0;  // By the cache's clock.
    u64 hot_until = 0;   // If not zero, its blocks check themselves.
    std::vector<Block*> blocks;
  };

  Binding* binding_at(u64 address);
  Binding& bind(const CodeRegion& region);
  void unbind(Range range);

  Entry* translate(const Request& request);
  bool needs_checking(Range range);
  bool revive(Block& block);
  void adopt(Block& block);
  void publish(const Entry& entry);
  void retire(Block& block, Block::State state);
  void retire_blocks(Page& page);
  void cool_pages_now();

  TargetTable targets_;
  CodeCache& cache_;
  CodeSource& source_;
  std::vector<Binding> bindings_;  // In order of address.
  size_t last_binding_ = 0;
  Unit own_;
  std::map<u64, Page> pages_;
  std::vector<u64> hot_pages_;
  u64 next_cooling_ = UINT64_MAX;
};

}  // namespace norn::translator
