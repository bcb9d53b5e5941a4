#include "machine/host_space.h"

#include <cstring>

#include "base/check.h"
#include "machine/host_memory.h"

namespace norn::machine {
namespace {

using Kind = HostMapping::Kind;

// What one fault maps: the reach of one host page table.
constexpr u64 kPieceBytes = 2 * kMiB;
// Well under the host's usual vm.max_map_count, since each gap is a host mapping too.
constexpr size_t kMappingsMax = 20'000;
// Comparing fewer clean pages than this is cheaper than the faults that tracking them brings.
constexpr u64 kCleanPagesWorthTracking = 256;

bool is_writable(int protection) { return (protection & PROT_WRITE) != 0; }

}  // namespace

void move_pages(PageTable& pages, Range from, u64 to) {
  const PageTable before = pages;
  pages.erase(from);
  before.for_each(from, [&](u64 page, PageId id) {
    pages.store().retain(id);
    pages.set(page - from.start + to, id);
  });
}

HostSpace::HostSpace(PageStore& store, Blobs& blobs, translator::Translator& translator)
    : blobs_(blobs),
      translator_(translator),
      code_(translator.create_space(*this)),
      pages_(store) {}

// Mapping on demand

HostMapping HostSpace::wanted_mapping(const Region& region, BlobView& view) {
  HostMapping mapping{.range = region.range, .protection = region.protection};
  mapping.maybe_dirty = !region.shared && is_writable(region.protection);
  if (region.blob == BlobId::kNone) return mapping;
  view = blobs_.view(region.blob, region.shared && is_writable(region.protection));
  mapping.kind = region.shared ? Kind::kSharedFile : Kind::kPrivateFile;
  mapping.content = view.content;
  mapping.offset = view.offset + region.offset;
  const u64 available = view.size > region.offset ? view.size - region.offset : 0;
  mapping.range.end = mapping.range.start + std::min(mapping.range.size(), available);
  return mapping;
}

bool HostSpace::materialize(const Region& region, u64 address) {
  BlobView view;
  const HostMapping whole = wanted_mapping(region, view);
  if (!whole.range.contains(address)) return false;
  if (mappings_.all().size() >= kMappingsMax) {
    harvest(kUserAddresses);
    mappings_.remove(kUserAddresses);
  }
  // What the guest cannot write has no memory of its own to bound or to scan.
  const u64 piece_bytes = is_writable(region.protection) ? kPieceBytes : 32 * kPieceBytes;
  const u64 start = align_down(address, piece_bytes);
  const HostMapping piece = whole.slice(
      mappings_.gap_around(address, whole.range.intersect({start, start + piece_bytes})));

  const int fd = piece.kind == Kind::kAnonymous ? -1 : blobs_.descriptor(view);
  bool filling = false;
  pages_.for_each(piece.range, [&](u64 page, PageId id) {
    if (!std::exchange(filling, true)) mappings_.add(piece, fd, true);
    std::memcpy(pointer_to(page), pages_.store().data(id), kPageSize);
  });
  if (!filling) {
    mappings_.add(piece, fd, false);
  } else if (piece.protection != (PROT_READ | PROT_WRITE)) {
    mappings_.apply_protection(piece);
  }

  if (is_writable(piece.protection)) unchecked_bytes_ += piece.range.size();
  if (unchecked_bytes_ >= kMemoryCheckBytes) {
    unchecked_bytes_ = 0;
    require_host_memory();
  }
  return true;
}

FaultResolver::Verdict HostSpace::resolve(u64 address, bool writing) {
  const std::optional<Region> region = layout_ ? layout_->region_at(address) : std::nullopt;
  if (!region || region->protection == 0 || (writing && !is_writable(region->protection))) {
    return Verdict::kDenied;
  }
  if (mappings_.find(address) == nullptr) {
    return materialize(*region, address) ? Verdict::kMapped : Verdict::kDenied;
  }
  const u64 page = page_down(address);
  NORN_CHECK(writing && mappings_.is_watched(page));
  mappings_.unwatch({page, page + kPageSize});
  return Verdict::kCodeWrite;
}

// The start of `mapping` that the layout still wants, with its protection brought up to date.
Range HostSpace::matching_prefix(HostMapping& mapping) {
  const u64 start = mapping.range.start;
  const std::optional<Region> region = layout_->region_at(start);
  if (!region || (region->blob == BlobId::kNone) != (mapping.kind == Kind::kAnonymous)) return {};
  BlobView view;
  const HostMapping whole = wanted_mapping(*region, view);
  const HostMapping wanted = whole.slice(whole.range.intersect(mapping.range));
  if (wanted.range.empty() || wanted.kind != mapping.kind || wanted.content != mapping.content ||
      wanted.offset != mapping.offset) {
    return {};
  }
  if (wanted.protection != mapping.protection) protect(wanted.range, wanted.protection);
  return wanted.range;
}

void HostSpace::revalidate(bool keep_writes) {
  epoch_ = blobs_.epoch();
  Range unwanted;  // Neighbours go in one host call.
  const auto flush = [&] {
    if (unwanted.empty()) return;
    if (keep_writes) harvest(unwanted);
    mappings_.remove(std::exchange(unwanted, {}));
  };
  HostMappings::Map& all = mappings_.all();
  for (auto it = all.begin(); it != all.end();) {
    const HostMapping mapping = it->second;
    const Range kept = matching_prefix(it->second);
    if (!kept.empty()) {
      flush();
      if (kept.end < mapping.range.end) mappings_.for_each_in(kept, [](HostMapping&) {});
    } else {
      if (mapping.maybe_dirty || mapping.kind == Kind::kSharedFile) invalidate_code(mapping.range);
      unwanted = {unwanted.empty() ? mapping.range.start : unwanted.start, mapping.range.end};
    }
    it = all.upper_bound(kept.empty() ? mapping.range.end : kept.end);
  }
  flush();
  if (keep_writes) code_->revalidate();
}

// Comparing pages

void HostSpace::compare_pages(Range range, const PageCheck& is_dirty) {
  std::vector<HostMapping*> suspects;
  std::vector<Range> ranges;
  mappings_.for_each_in(range, [&](HostMapping& mapping) {
    if (!mapping.maybe_dirty) return;
    suspects.push_back(&mapping);
    ranges.push_back(mapping.range);
  });
  if (suspects.empty()) return;

  u64 clean = 0;
  u64 dirty = 0;
  size_t index = 0;
  dirty_.find(ranges, [&](Range found) {
    while (index < ranges.size() && ranges[index].end <= found.start) ++index;
    for (size_t i = index; i < ranges.size() && ranges[i].start < found.end; ++i) {
      const Range part = found.intersect(ranges[i]);
      for (u64 page = part.start; page < part.end; page += kPageSize) {
        if (is_dirty(*suspects[i], page)) {
          ++dirty;
        } else if (suspects[i]->kind == Kind::kAnonymous) {
          ++clean;
        }
      }
    }
  });

  // Pages that are written again and again stay writable until the clean ones outnumber them.
  const bool track = clean >= kCleanPagesWorthTracking && clean > dirty;
  for (HostMapping* mapping : suspects) {
    mapping->maybe_dirty = is_writable(mapping->protection);
    if (!track || !mapping->maybe_dirty || mapping->kind != Kind::kAnonymous) continue;
    mapping->tracked = true;
    dirty_.skip_until_written(mapping->range);
  }
}

void HostSpace::harvest(Range range) {
  compare_pages(range, [&](const HostMapping& mapping, u64 page) {
    const u8* bytes = pointer_to(page);
    if (mapping.kind != Kind::kAnonymous || !is_zero_page(bytes)) return pages_.update(page, bytes);
    if (pages_.get(page) == 0) return false;
    pages_.set(page, 0);
    return true;
  });
}

const PageTable& HostSpace::capture() {
  if (std::exchange(touched_, false)) harvest(kUserAddresses);
  return pages_;
}

void HostSpace::revert(const HostMapping& mapping, u64 page, const u8* bytes) {
  if ((mapping.protection & PROT_EXEC) != 0) invalidate_code({page, page + kPageSize});
  if (bytes == nullptr && mapping.kind == Kind::kPrivateFile) {
    madvise(pointer_to(page), kPageSize, MADV_DONTNEED);
  } else {
    mappings_.overwrite(mapping, page, bytes);
  }
}

void HostSpace::adopt(const Layout& layout, const PageTable& pages) {
  layout_ = &layout;
  likeness = layout.likeness();
  revalidate(false);
  if (std::exchange(touched_, false)) {
    compare_pages(kUserAddresses, [&](const HostMapping& mapping, u64 page) {
      const u8* wanted = pages.data(page);
      const bool same = wanted != nullptr
                            ? std::memcmp(wanted, pointer_to(page), kPageSize) == 0
                            : mapping.kind == Kind::kAnonymous && is_zero_page(pointer_to(page));
      if (!same) revert(mapping, page, wanted);
      return !same;
    });
  }
  pages_.for_each_difference(pages, [&](u64 page, PageId id) {
    const HostMapping* mapping = mappings_.find(page);
    if (mapping == nullptr) return invalidate_code({page, page + kPageSize});
    if (mapping->kind == Kind::kSharedFile) return;
    revert(*mapping, page, id == 0 ? nullptr : pages.store().data(id));
  });
  pages_ = pages;
  code_->revalidate();
}

void HostSpace::for_each_used_page(const std::function<void(u64, const u8*)>& visit) {
  PageTable unseen = pages_;
  Range zeros;
  const auto free_zeros = [&] {
    madvise(pointer_to(zeros.start), zeros.size(), MADV_DONTNEED);
    pages_.erase(zeros);
  };
  // Storing the dirty pages would double the memory that is about to be found too much.
  std::vector<Range> ranges;
  for (const auto& [end, mapping] : mappings_.all()) {
    if (mapping.maybe_dirty) ranges.push_back(mapping.range);
  }
  dirty_.find(ranges, [&](Range found) {
    for (u64 page = found.start; page < found.end; page += kPageSize) {
      const HostMapping* mapping = mappings_.find(page);
      if (mapping == nullptr || !mapping->maybe_dirty) continue;
      if (unseen.get(page) != 0) unseen.set(page, 0);
      if (!is_zero_page(pointer_to(page))) {
        visit(page, pointer_to(page));
      } else if (mapping->kind == Kind::kAnonymous) {
        if (zeros.end != page) {
          free_zeros();
          zeros.start = page;
        }
        zeros.end = page + kPageSize;
      }
    }
  });
  free_zeros();
  unseen.for_each(kUserAddresses, [&](u64 page, PageId id) {
    if (!is_zero_page(unseen.store().data(id))) visit(page, unseen.store().data(id));
  });
}

// The guest's changes to its layout

void HostSpace::clear() {
  unmap(kUserAddresses);
  layout_ = nullptr;
}

void HostSpace::unmap(Range range) {
  invalidate_code(range);
  mappings_.remove(range);
  pages_.erase(range);
}

void HostSpace::discard(Range range) {
  invalidate_code(range);
  const Range gap = mappings_.gap_around(range.start, range);
  if (gap != range) madvise(pointer_to(range.start), range.size(), MADV_DONTNEED);
  pages_.erase(range);
}

void HostSpace::protect(Range range, int protection) {
  invalidate_code(range);
  // Comparing needs to read, and a shared mapping may need another view to be writable.
  if (protection == 0) harvest(range);
  mappings_.for_each_in(range, [&](HostMapping& mapping) {
    if (mapping.kind == Kind::kSharedFile) return mappings_.remove(mapping.range);
    mapping.protection = protection;
    mapping.maybe_dirty = protection != 0 && (mapping.maybe_dirty || is_writable(protection));
    mappings_.apply_protection(mapping);
  });
}

void HostSpace::move(Range from, u64 to) {
  invalidate_code(from);
  std::vector<HostMapping> pieces;
  mappings_.for_each_in(from, [&](HostMapping& mapping) { pieces.push_back(mapping); });
  for (const HostMapping& piece : pieces) {
    // Some kernels leave a moved page marked as clean, and then never mark it as written.
    if (!piece.tracked && mappings_.move(piece, piece.range.start - from.start + to)) continue;
    harvest(piece.range);
    mappings_.remove(piece.range);
  }
  move_pages(pages_, from, to);
}

// Code

void HostSpace::invalidate_code(Range range) {
  code_->invalidate(range);
  mappings_.unwatch(range);
}

std::optional<translator::CodeRegion> HostSpace::code_at(u64 address) {
  using CodeKind = translator::CodeRegion::Kind;
  const std::optional<Region> region = layout_->region_at(address);
  if (!region || (region->protection & PROT_EXEC) == 0) return std::nullopt;
  const Range range = region->range;
  if (region->blob == BlobId::kNone) return {{range, CodeKind::kPrivate}};
  if (region->aliased) return {{range, CodeKind::kVolatile}};

  bool patched = is_writable(region->protection);
  if (!patched) {
    harvest(range);
    pages_.for_each(range, [&](u64, PageId) { patched = true; });
  }
  if (!patched) return {{range, CodeKind::kFile, blobs_.content_id(region->blob), region->offset}};
  return {{range, blobs_.is_pristine(region->blob) ? CodeKind::kPrivate : CodeKind::kVolatile}};
}

size_t HostSpace::fetch(u64 address, void* out, size_t size) {
  return copy_guest_bytes(out, pointer_to(address), size, address);
}

bool HostSpace::raise_fault(const siginfo_t& info, ucontext_t& context) {
  return translator_.raise_fault(info, context);
}

bool HostSpace::retry_code_write(u64 page, ucontext_t& context) {
  return translator_.retry_code_write(page, context);
}

}  // namespace norn::machine
