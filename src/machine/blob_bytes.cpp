#include "machine/blob_bytes.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/hash.h"

namespace norn::machine {

BlobBytes::BlobBytes(PageStore& store, HostContents& contents, ContentId base, u64 size)
    : contents(&contents),
      base(base),
      base_size(base == kNoContent ? 0 : size),
      size(size),
      pristine(base != kNoContent),
      pages(store),
      known_content_id(base) {}

void BlobBytes::read(u64 offset, std::span<u8> out) const {
  const Range wanted{offset, offset + out.size()};
  u64 done = offset;
  const auto read_base_until = [&](u64 end) {
    const u64 base_end = std::clamp(base_size, done, end);
    if (base_end > done) contents->read(base, done, out.subspan(done - offset, base_end - done));
    if (end > base_end) std::memset(&out[base_end - offset], 0, end - base_end);
  };
  pages.for_each({page_down(offset), wanted.end}, [&](u64 page, PageId id) {
    const Range part = wanted.intersect({page, page + kPageSize});
    read_base_until(part.start);
    std::memcpy(&out[part.start - offset], pages.store().data(id) + (part.start - page),
                part.size());
    done = part.end;
  });
  read_base_until(wanted.end);
}

u8* BlobBytes::writable_page(u64 page, bool keep_content) {
  if (u8* data = pages.writable_data(page)) return data;
  const PageId fresh = pages.store().allocate();
  u8* data = pages.store().data(fresh);
  if (keep_content) read(page, {data, kPageSize});
  pages.set(page, fresh);
  return data;
}

void BlobBytes::write(u64 offset, std::span<const u8> in) {
  const Range wanted{offset, offset + in.size()};
  for (u64 page = page_down(offset); page < wanted.end; page += kPageSize) {
    const Range part = wanted.intersect({page, page + kPageSize});
    std::memcpy(writable_page(page, part.size() < kPageSize) + (part.start - page),
                &in[part.start - offset], part.size());
  }
}

void BlobBytes::zero(Range range) {
  static constexpr std::array<u8, kPageSize> kZeros{};
  if (range.end >= base_size) base_size = std::min(base_size, range.start);
  const Range whole{page_up(range.start), std::max(page_up(range.start), page_down(range.end))};
  pages.erase(whole);
  for (u64 page = whole.start; page < std::min(whole.end, base_size); page += kPageSize) {
    pages.update(page, kZeros.data());
  }
  for (const Range edge : {range.intersect({0, whole.start}), Range{whole.end, range.end}}) {
    if (!edge.empty() && (edge.start < base_size || pages.get(page_down(edge.start)) != 0)) {
      write(edge.start, std::span(kZeros).first(edge.size()));
    }
  }
}

void BlobBytes::resize(u64 new_size) {
  if (new_size < size) zero({new_size, page_up(size)});
  size = new_size;
}

ContentId BlobBytes::content_id() {
  if (known_content_id != kNoContent) return known_content_id;
  // Pages of zeros are left out, so that holes cost nothing and equal bytes give equal ids.
  u64 hash = size;
  const auto add = [&](u64 page, const u8* data) {
    if (!is_zero_page(data)) hash = mix(hash, hash64(data, kPageSize, page));
  };
  std::array<u8, kPageSize> buffer;
  for (u64 page = 0; page < base_size; page += kPageSize) {
    read(page, buffer);
    add(page, buffer.data());
  }
  pages.for_each({page_up(base_size), size},
                 [&](u64 page, PageId id) { add(page, pages.store().data(id)); });
  known_content_id = hash | 1;
  return known_content_id;
}

}  // namespace norn::machine
