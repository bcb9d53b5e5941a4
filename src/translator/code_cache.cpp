#include "translator/code_cache.h"

#include <algorithm>

#include "translator/space.h"

namespace norn::translator {
namespace {

u64 page_key(ContentId content, u64 offset) { return mix(content, page_down(offset)) | 1; }

}  // namespace

CodeCache::CodeCache(std::span<u8> memory, Observer& observer, bool coverage)
    : arena_(memory), coverage_(observer, coverage) {}

Unit& CodeCache::unit_of(const CodeRegion& region) {
  return file_units_[{region.content, region.offset, region.range.start, region.range.end}];
}

Entry* CodeCache::translate(const Request& request, const Source& source) {
  Entry* entry = builder_.build(request, source);
  Block& block = *entry->block;
  blocks_.push_back(&block);
  const u64 key = page_key(block.location.content, block.location.offset);
  block.next_nearby = blocks_by_page_.get(key);
  blocks_by_page_.set(key, &block);

  // A link made now saves an exit later, but a bridge for a branch never taken is a waste.
  for (Edge* edge : builder_.edges()) {
    if (edge->unreported) continue;
    const Entry* target = block.unit->find_live(block.flavour, edge->pc);
    if (target != nullptr && target->bias == edge->pending) link(*edge, *target);
  }
  return entry;
}

void CodeCache::link(Edge& edge, const Entry& target) {
  if (edge.linked) return;
  Block& block = *target.block;
  if (block.unit != edge.block->unit) {
    if (block.flavour != Flavour::kFast) return;
    edge.redirect(emitter_.far_bridge(edge));
  } else {
    if (edge.pending != target.bias && edge.bridged != &target) {
      edge.bridge = emitter_.bridge(edge, target);
      edge.bridged = &target;
    }
    edge.redirect(edge.pending == target.bias ? target.code : edge.bridge);
    edge.next_incoming = std::exchange(block.incoming, &edge);
  }
  edge.linked = true;
}

void CodeCache::flush() {
  for (Space* space : spaces_) space->forget_everything();
  stops_.forget_sites();
  file_units_.clear();
  blocks_.clear();
  blocks_by_page_.clear();
  arena_.clear();
}

void CodeCache::set_stops(std::span<const Location> locations) {
  for (const Location& location : stops_.arm_only(locations)) discard_blocks_covering(location);
}

void CodeCache::discard_blocks_covering(Location location) {
  // No block is longer than a page.
  for (const u64 offset : {location.offset - kPageSize, location.offset}) {
    Block* block = blocks_by_page_.get(page_key(location.content, offset));
    for (; block != nullptr; block = block->next_nearby) {
      if (location.offset - block->location.offset >= block->guest.size()) continue;
      block->retire(Block::State::kDead);
      if (block->header == nullptr) continue;
      for (Space* space : spaces_) space->forget_target(*block);
    }
  }
}

const Block* CodeCache::block_at(const u8* address) const {
  const auto after = std::ranges::upper_bound(blocks_, address, {}, &Block::code);
  if (after == blocks_.begin() || address >= after[-1]->code_end) return nullptr;
  return after[-1];
}

}  // namespace norn::translator
