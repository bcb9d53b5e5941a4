#pragma once

#include <span>

#include "machine/host_contents.h"
#include "machine/page_table.h"

namespace norn::machine {

// One version of a blob: stored pages over the start of a host file, over zeros. A copy is free.
// Bytes past `size` are zeros.
struct BlobBytes {
  BlobBytes(PageStore& store, HostContents& contents, ContentId base, u64 size);

  void read(u64 offset, std::span<u8> out) const;
  void write(u64 offset, std::span<const u8> in);
  void zero(Range range);
  void resize(u64 new_size);
  // Computed when first asked.
  ContentId content_id();

  HostContents* contents;
  ContentId base;
  u64 base_size;
  u64 size;
  bool pristine;  // It equals all of `base`.
  PageTable pages;
  ContentId known_content_id;

 private:
  u8* writable_page(u64 page, bool keep_content);
};

}  // namespace norn::machine
