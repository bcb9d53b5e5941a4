#include "translator/space.h"

#include <algorithm>

#include "base/heap_scope.h"

namespace norn::translator {
namespace {

using RegionKind = CodeRegion::Kind;

// Enough for all but the longest basic blocks.
constexpr size_t kWindowBytes = 256;

// A watched write costs about 7 us, and the page's blocks must then be linked again. A page is hot
// after this many, each within so many instructions of the last.
constexpr u32 kHotWrites = 4;
constexpr u64 kHotWriteGapInstructions = 200'000;
// Self-checking code is several times slower, so a hot page is watched again after this many
// instructions. That doubles each time, up to a limit.
constexpr u64 kHotInstructions = 20'000'000;
constexpr u32 kHotDoublingsMax = 6;

// Leaving for the dispatcher costs about as much as entering this many targets in the table. Once a
// space has lost what it would cost to enter all that other spaces have needed, it does that.
constexpr u64 kTargetsPerMiss = 32;

Location location_in(const CodeRegion& region, u64 address) {
  if (region.kind != RegionKind::kFile) return {kNoContent, address};
  return {region.content, region.offset + address - region.range.start};
}

}  // namespace

Space::Space(CodeCache& cache, CodeSource& source)
    : targets_(cache.arena().runtime().miss), cache_(cache), source_(source) {
  cache_.add_space(*this);
}

Space::~Space() {
  // So that nothing looks for their unit.
  for (auto& [address, page] : pages_) retire_blocks(page);
  cache_.remove_space(*this);
}

void Space::invalidate(Range range) {
  const HeapScope heap(Heap::kCache);
  unbind(range);
  auto page = pages_.lower_bound(page_down(range.start));
  while (page != pages_.end() && page->first < range.end) {
    retire_blocks(page->second);
    // A hot page is likely to be hot again in the next timeline.
    page = page->second.hot_until != 0 ? std::next(page) : pages_.erase(page);
  }
}

void Space::revalidate() {
  const HeapScope heap(Heap::kCache);
  std::vector<Range> changed;
  for (const Binding& binding : bindings_) {
    const Range range = binding.region.range;
    if (source_.code_at(range.start) != binding.region) changed.push_back(range);
  }
  std::optional<CodeRegion> region;
  for (const auto& [address, page] : pages_) {
    if (page.blocks.empty() && !page.watched) continue;
    if (!region || !region->range.contains(address)) region = source_.code_at(address);
    if (!region || region->kind != page.kind || page.kind == RegionKind::kFile) {
      changed.push_back({address, address + kPageSize});
    }
  }
  for (const Range range : changed) invalidate(range);
}

Space::Binding* Space::binding_at(u64 address) {
  if (last_binding_ < bindings_.size() && bindings_[last_binding_].region.range.contains(address)) {
    return &bindings_[last_binding_];
  }
  const auto found = std::ranges::partition_point(
      bindings_, [&](const Binding& binding) { return binding.region.range.end <= address; });
  if (found == bindings_.end() || !found->region.range.contains(address)) return nullptr;
  last_binding_ = found - bindings_.begin();
  return &*found;
}

Space::Binding& Space::bind(const CodeRegion& region) {
  unbind(region.range);
  const auto place = std::ranges::partition_point(bindings_, [&](const Binding& binding) {
    return binding.region.range.start < region.range.start;
  });
  return *bindings_.insert(place, {region, &cache_.unit_of(region)});
}

void Space::unbind(Range range) {
  const auto first = std::ranges::partition_point(
      bindings_, [&](const Binding& binding) { return binding.region.range.end <= range.start; });
  auto last = first;
  for (; last != bindings_.end() && last->region.range.overlaps(range); ++last) {
    for (const u64 key : last->targets) targets_.remove(key);
  }
  bindings_.erase(first, last);
}

Entry* Space::find(Flavour flavour, u64 pc) {
  if (const Binding* binding = binding_at(pc)) {
    if (Entry* entry = binding->unit->find_live(flavour, pc)) return entry;
  }
  return own_.find_live(flavour, pc);
}

Entry* Space::obtain(const Request& request) {
  Entry* entry = find(request.flavour, request.pc);
  if (entry == nullptr) entry = translate(request);
  if (entry == nullptr || !request.indirect) return entry;
  // A header leads to the start of a block, and stepped code has entries elsewhere too.
  if (entry->block->start != request.pc) {
    entry->block->unit->add(request.flavour, request.pc, nullptr);
    entry = translate(request);
  }
  if (entry != nullptr) publish(*entry);
  return entry;
}

void Space::promote(Block& head, const Block& previous) {
  const Entry* current = head.unit->find_live(Flavour::kFast, head.start);
  if (current == nullptr || current->block != &head) return;
  Block& trace = cache_.promote(head, previous);
  if (trace.unit == &own_) adopt(trace);
}

void Space::publish(const Entry& entry) {
  const Block& block = *entry.block;
  if (block.header == nullptr) cache_.add_header(entry);
  if (block.unit == &own_) return targets_.add(block.target_key(), block.header);

  Binding& binding = *binding_at(block.start);
  const auto add = [&](u64 key, const u8* header) {
    if (targets_.find(key) == header) return;
    targets_.add(key, header);
    binding.targets.push_back(key);
  };
  FlatMap<const u8*>& known = binding.unit->headers;
  const bool is_news = known.get(block.target_key()) != block.header;
  if (is_news) known.set(block.target_key(), block.header);
  add(block.target_key(), block.header);
  if (!is_news && ++binding.avoidable_misses * kTargetsPerMiss >= known.size_bound()) {
    binding.avoidable_misses = 0;
    known.for_each(add);
  }
}

size_t Space::fetch(u64 pc, std::span<u8> out) {
  size_t size = 0;
  while (size < out.size()) {
    const std::optional<CodeRegion> region = source_.code_at(pc + size);
    if (!region) break;
    const size_t wanted = std::min<u64>(out.size() - size, region->range.end - (pc + size));
    const size_t got = source_.fetch(pc + size, &out[size], wanted);
    size += got;
    if (got < wanted) break;
  }
  return size;
}

Entry* Space::translate(const Request& request) {
  const u64 pc = request.pc;
  const Binding* binding = binding_at(pc);
  const std::optional<CodeRegion> region =
      binding != nullptr ? binding->region : source_.code_at(pc);
  if (!region) return nullptr;
  const bool is_file = region->kind == RegionKind::kFile;
  if (is_file && binding == nullptr) {
    binding = &bind(*region);
    if (Entry* shared = binding->unit->find_live(request.flavour, pc)) return shared;
  }
  const Location location = location_in(*region, pc);
  if (Entry* old = own_.find(request.flavour, pc);
      old != nullptr && old->block->location_of(pc) == location && revive(*old->block)) {
    return old;
  }

  std::array<u8, kWindowBytes> window;
  const u64 end = is_file ? region->range.end : page_down(pc) + kPageSize;
  const size_t size = source_.fetch(pc, window.data(), std::min<u64>(window.size(), end - pc));
  Source source{.bytes = std::span(window).first(size), .location = location, .unit = &own_};

  Instruction first;
  if (size < kInstructionBytesMax && !decode(pc, source.bytes, first)) {
    // It spans two regions or two private pages, which may change apart.
    const size_t available = fetch(pc, std::span(window).first(kInstructionBytesMax));
    if (!decode(pc, std::span(window).first(available), first)) return nullptr;
    source.bytes = first.code();
  } else if (is_file) {
    source.unit = binding->unit;
    return cache_.translate(request, source);
  }
  source.self_checking = needs_checking({pc, pc + source.bytes.size()});
  Entry* entry = cache_.translate(request, source);
  adopt(*entry->block);
  return entry;
}

// Whether code there can change without a watch catching it.
bool Space::needs_checking(Range range) {
  bool needed = false;
  for (u64 address = page_down(range.start); address < range.end; address += kPageSize) {
    Page& page = pages_[address];
    if (page.blocks.empty()) page.kind = source_.code_at(address).value_or(CodeRegion{}).kind;
    needed |= page.kind != RegionKind::kPrivate || page.hot_until != 0;
  }
  return needed;
}

bool Space::revive(Block& block) {
  if (block.state != Block::State::kDormant) return false;
  const auto is_unchanged = [&](const Segment& segment) {
    std::array<u8, kWindowBytes> window;
    const std::span<u8> now = std::span(window).first(segment.bytes.size());
    return fetch(segment.pc, now) == now.size() && std::ranges::equal(now, segment.bytes) &&
           needs_checking({segment.pc, segment.end()}) == block.self_checking;
  };
  if (!std::ranges::all_of(block.segments, is_unchanged)) return false;
  block.state = Block::State::kLive;
  adopt(block);
  return true;
}

void Space::adopt(Block& block) {
  for (const Segment& segment : block.segments) {
    for (u64 address = page_down(segment.pc); address < segment.end(); address += kPageSize) {
      Page& page = pages_[address];
      if (page.blocks.empty() || page.blocks.back() != &block) page.blocks.push_back(&block);
      if (!block.self_checking && !std::exchange(page.watched, true)) source_.watch(address);
    }
  }
}

void Space::retire(Block& block, Block::State state) {
  if (block.state != Block::State::kLive) return;
  block.state = state;
  block.unlink_incoming();
  forget_target(block);
}

void Space::retire_blocks(Page& page) {
  for (Block* block : page.blocks) retire(*block, Block::State::kDormant);
  page.blocks.clear();
  page.watched = false;
}

void Space::note_write(u64 page_address) {
  Page& page = pages_[page_address];
  retire_blocks(page);
  const u64 now = cache_.clock();
  page.recent_writes =
      now - page.last_write <= kHotWriteGapInstructions ? page.recent_writes + 1 : 1;
  page.last_write = now;
  if (page.recent_writes < kHotWrites || page.hot_until != 0) return;
  page.hot_until = now + (kHotInstructions << std::min(page.times_hot++, kHotDoublingsMax));
  hot_pages_.push_back(page_address);
  next_cooling_ = std::min(next_cooling_, page.hot_until);
}

void Space::cool_pages_now() {
  next_cooling_ = UINT64_MAX;
  std::erase_if(hot_pages_, [&](u64 address) {
    Page& page = pages_[address];
    if (page.hot_until > cache_.clock()) {
      next_cooling_ = std::min(next_cooling_, page.hot_until);
      return false;
    }
    retire_blocks(page);
    page.hot_until = 0;
    return true;
  });
}

void Space::forget_target(const Block& block) {
  if (block.header != nullptr && targets_.find(block.target_key()) == block.header) {
    targets_.remove(block.target_key());
  }
}

void Space::forget_everything() {
  targets_.clear();
  bindings_.clear();
  for (auto& entries : own_.entries) entries.clear();
  for (auto& [address, page] : pages_) page.blocks.clear();
}

}  // namespace norn::translator
