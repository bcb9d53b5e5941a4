#include "machine/blobs.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/check.h"
#include "machine/host_memory.h"

namespace norn::machine {
namespace {

constexpr u64 kArenaBytes = 256 * kGiB;
// Room to grow, since outgrowing an extent means a copy and new host mappings.
constexpr u64 kExtentBytesMin = kMiB;

int create_arena_file() {
  const int fd = memfd_create("norn-blobs", MFD_CLOEXEC);
  if (fd < 0 || ftruncate(fd, kArenaBytes) != 0) fail_with_errno("cannot create shared memory");
  return fd;
}

}  // namespace

Blobs::Blobs(PageStore& store)
    : store_(store),
      arena_fd_(create_arena_file()),
      arena_(map_shared(kArenaBytes, PROT_READ | PROT_WRITE, arena_fd_).data()) {}

void Blobs::create(BlobId id, ContentId base, u64 size) {
  const auto index = static_cast<size_t>(id);
  if (index >= versions_.size()) versions_.resize(index + 1);
  versions_[index] = std::make_shared<BlobBytes>(store_, contents, base, size);
}

void Blobs::destroy(BlobId id) {
  drop_extent(id);
  versions_[static_cast<size_t>(id)].reset();
}

BlobBytes& Blobs::unshare(BlobId id) {
  std::shared_ptr<BlobBytes>& bytes = versions_[static_cast<size_t>(id)];
  if (bytes.use_count() > 1) bytes = std::make_shared<BlobBytes>(*bytes);
  return *bytes;
}

BlobBytes& Blobs::change(BlobId id) {
  BlobBytes& bytes = unshare(id);
  if (bytes.known_content_id != kNoContent) ++epoch_;
  bytes.known_content_id = kNoContent;
  bytes.pristine = false;
  return bytes;
}

void Blobs::resize(BlobId id, u64 size) {
  Extent* extent = find_extent(id);
  if (extent != nullptr && size > u64{1} << extent->order) {
    harvest(id);
    drop_extent(id);
    extent = nullptr;
  }
  BlobBytes& bytes = change(id);
  if (extent != nullptr) {
    // On growth this clears what a mapping wrote past the old end, within its last page.
    zero_extent(*extent, {std::min(size, bytes.size), page_up(bytes.size)});
    if (page_up(size) < page_up(bytes.size)) ++epoch_;
    if (extent->exposed && size > bytes.size) bytes.zero({bytes.size, page_up(bytes.size)});
  }
  bytes.resize(size);
}

void Blobs::read(BlobId id, u64 offset, std::span<u8> out) {
  const Extent* extent = find_extent(id);
  if (extent == nullptr || !extent->exposed) return version(id).read(offset, out);
  std::memcpy(out.data(), arena_ + extent->offset + offset, out.size());
}

void Blobs::write(BlobId id, u64 offset, std::span<const u8> in) {
  const Extent* extent = find_extent(id);
  BlobBytes& bytes = change(id);
  if (extent != nullptr) std::memcpy(arena_ + extent->offset + offset, in.data(), in.size());
  if (extent == nullptr || !extent->exposed) bytes.write(offset, in);
}

void Blobs::zero(BlobId id, Range range) {
  if (const Extent* extent = find_extent(id)) zero_extent(*extent, range);
  change(id).zero(range);
}

ContentId Blobs::content_id(BlobId id) {
  if (version(id).known_content_id == kNoContent) harvest(id);
  return version(id).content_id();
}

BlobView Blobs::view(BlobId id, bool shared_and_writable) {
  const BlobBytes& bytes = version(id);
  if (bytes.pristine && !shared_and_writable) return {bytes.base, 0, page_up(bytes.size)};
  Extent* extent = find_extent(id);
  if (extent == nullptr) extent = &make_extent(id);
  extent->exposed |= shared_and_writable;
  return {kNoContent, extent->offset, page_up(bytes.size)};
}

int Blobs::descriptor(const BlobView& view) {
  return view.content == kNoContent ? arena_fd_ : contents.descriptor(view.content);
}

Blobs::Extent* Blobs::find_extent(BlobId id) {
  const auto found = extents_.find(id);
  return found == extents_.end() ? nullptr : &found->second;
}

Blobs::Extent& Blobs::make_extent(BlobId id) {
  const BlobBytes& bytes = version(id);
  Extent extent{.order =
                    static_cast<u32>(std::bit_width(std::max(bytes.size, kExtentBytesMin) - 1))};
  if (std::vector<u64>& free = free_extents_[extent.order]; !free.empty()) {
    extent.offset = free.back();
    free.pop_back();
  } else {
    extent.offset = arena_top_;
    arena_top_ += u64{1} << extent.order;
    if (arena_top_ > kArenaBytes) fail("the guests have mapped more file data than norn can hold");
  }
  u8* data = arena_ + extent.offset;
  if (bytes.base_size > 0) contents.read(bytes.base, 0, {data, bytes.base_size});
  bytes.pages.for_each({0, bytes.size}, [&](u64 page, PageId stored) {
    std::memcpy(data + page, store_.data(stored), kPageSize);
  });
  return extents_[id] = extent;
}

void Blobs::drop_extent(BlobId id) {
  const Extent* extent = find_extent(id);
  if (extent == nullptr) return;
  zero_extent(*extent, {0, u64{1} << extent->order});
  free_extents_[extent->order].push_back(extent->offset);
  extents_.erase(id);
  ++epoch_;
}

void Blobs::zero_extent(const Extent& extent, Range range) {
  if (range.empty()) return;
  if (fallocate(arena_fd_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                static_cast<off_t>(extent.offset + range.start),
                static_cast<off_t>(range.size())) != 0) {
    fail_with_errno("cannot release shared memory");
  }
}

void Blobs::for_each_changed_page(const Extent& extent, const BlobBytes& bytes,
                                  const std::function<void(u64, u8*)>& visit) {
  const auto differs = [&](u64 page, const u8* data) {
    if (const u8* stored = bytes.pages.data(page)) return std::memcmp(stored, data, kPageSize) != 0;
    if (page >= bytes.base_size) return !is_zero_page(data);
    std::array<u8, kPageSize> base;
    bytes.read(page, base);
    return std::memcmp(base.data(), data, kPageSize) != 0;
  };
  // Reading a hole would fill it, so only what holds data is compared.
  const u64 end = extent.offset + page_up(bytes.size);
  for (u64 at = extent.offset; at < end;) {
    const off_t data = lseek(arena_fd_, static_cast<off_t>(at), SEEK_DATA);
    if (data < 0 || static_cast<u64>(data) >= end) break;
    const u64 hole = std::min<u64>(lseek(arena_fd_, data, SEEK_HOLE), end);
    for (at = data; at < hole; at += kPageSize) {
      if (differs(at - extent.offset, arena_ + at)) visit(at - extent.offset, arena_ + at);
    }
  }
}

void Blobs::harvest(BlobId id) {
  const Extent* extent = find_extent(id);
  if (extent == nullptr || !extent->exposed) return;
  const BlobBytes before = version(id);
  for_each_changed_page(*extent, before,
                        [&](u64 page, u8* data) { unshare(id).pages.update(page, data); });
}

Blobs::Versions Blobs::capture() {
  for (const auto& [id, extent] : extents_) harvest(id);
  return versions_;
}

bool Blobs::restore_extent(const Extent& extent, const BlobBytes& from, const BlobBytes* to) {
  if (to == nullptr || to->pristine || to->base != from.base || to->base_size != from.base_size ||
      to->size > u64{1} << extent.order) {
    return false;
  }
  const auto put_back = [&](u64 page) {
    if (page < to->size) to->read(page, {arena_ + extent.offset + page, kPageSize});
  };
  if (extent.exposed) for_each_changed_page(extent, from, [&](u64 page, u8*) { put_back(page); });
  from.pages.for_each_difference(to->pages, [&](u64 page, PageId) { put_back(page); });
  zero_extent(extent, {page_up(to->size), page_up(from.size)});
  return true;
}

void Blobs::restore(const Versions& target) {
  std::vector<BlobId> stale;
  for (const auto& [id, extent] : extents_) {
    const auto index = static_cast<size_t>(id);
    const BlobBytes* to = index < target.size() ? target[index].get() : nullptr;
    if (!restore_extent(extent, version(id), to)) stale.push_back(id);
  }
  for (const BlobId id : stale) drop_extent(id);
  versions_ = target;
}

}  // namespace norn::machine
