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
  arena_.populate();
  Entry* entry = builder_.build_basic(request, source);
  enrol(*entry->block);
  return entry;
}

Block& CodeCache::promote(Block& head, const Block& previous) {
  // The branch that made it hot gets to go without a bridge.
  i32 bias = 0;
  for (const Edge* edge = head.incoming; edge != nullptr; edge = edge->next_incoming) {
    if (edge->block == &previous) bias = edge->pending;
  }
  Block& trace = *builder_.build_trace(head, bias)->block;
  make_unreachable(head);
  enrol(trace);
  return trace;
}

// Takes in the block that was just built.
void CodeCache::enrol(Block& block) {
  blocks_[static_cast<u8>(arena_.zone_of(block.code))].push_back(&block);
  for (Segment& segment : block.segments) {
    const u64 key = page_key(block.location.content, block.location_of(segment.pc).offset);
    segment.block = &block;
    segment.next_nearby = segments_by_page_.get(key);
    segments_by_page_.set(key, &segment);
  }
  // A link made now saves an exit later, but a bridge for a branch never taken is a waste.
  for (Edge* edge : builder_.edges()) {
    if (edge->unreported) continue;
    const Entry* target = block.unit->find_live(block.flavour, edge->pc);
    if (target != nullptr && target->bias == edge->pending) link(*edge, *target);
  }
}

void CodeCache::link(Edge& edge, const Entry& target) {
  if (edge.linked) return;
  Block& block = *target.block;
  if (block.unit != edge.block->unit) {
    edge.redirect(emitter_.far_bridge(edge));
  } else {
    edge.redirect(edge.pending == target.bias ? target.code : emitter_.bridge(edge, target));
    edge.next_incoming = std::exchange(block.incoming, &edge);
  }
  edge.linked = true;
}

void CodeCache::make_unreachable(Block& block) {
  block.unlink_incoming();
  if (block.header == nullptr) return;
  FlatMap<const u8*>& headers = block.unit->headers;
  if (headers.get(block.target_key()) == block.header) headers.set(block.target_key(), nullptr);
  for (Space* space : spaces_) space->forget_target(block);
}

void CodeCache::flush() {
  for (Space* space : spaces_) space->forget_everything();
  stops_.forget_sites();
  file_units_.clear();
  blocks_ = {};
  segments_by_page_.clear();
  sampler_.lose_track();
  arena_.clear();
}

void CodeCache::set_stops(std::span<const Location> locations) {
  for (const Location& location : stops_.arm_only(locations)) discard_blocks_covering(location);
}

void CodeCache::discard_blocks_covering(Location location) {
  // No segment is longer than a page.
  for (const u64 offset : {location.offset - kPageSize, location.offset}) {
    const Segment* segment = segments_by_page_.get(page_key(location.content, offset));
    for (; segment != nullptr; segment = segment->next_nearby) {
      Block& block = *segment->block;
      if (location.offset - block.location_of(segment->pc).offset >= segment->bytes.size())
        continue;
      if (std::exchange(block.state, Block::State::kDead) == Block::State::kLive)
        make_unreachable(block);
    }
  }
}

const Block* CodeCache::block_at(const u8* address) const {
  const std::vector<const Block*>& blocks = blocks_[static_cast<u8>(arena_.zone_of(address))];
  const auto after = std::ranges::upper_bound(blocks, address, {}, &Block::code);
  if (after == blocks.begin() || address >= after[-1]->code + after[-1]->code_size) return nullptr;
  return after[-1];
}

}  // namespace norn::translator
