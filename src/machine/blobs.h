#pragma once

#include <array>
#include <map>
#include <memory>
#include <vector>

#include "machine/blob_bytes.h"
#include "machine/machine.h"

namespace norn::machine {

// Where the host can map a blob from.
struct BlobView {
  ContentId content = kNoContent;  // A pinned host file, or else the arena.
  u64 offset = 0;                  // Of the blob's first byte.
  u64 size = 0;                    // In whole pages. Accesses past it must fault.
};

// Every blob's present bytes. A blob that is only read and written is just a BlobBytes. One that
// is mapped, unless it is an unchanged host file, also gets an extent of one shared memory file,
// the arena, which is what mappings, reads and writes then share.
class Blobs : Pinned {
 public:
  // By id. Snapshots share the versions, and a change makes a copy.
  using Versions = std::vector<std::shared_ptr<BlobBytes>>;

  explicit Blobs(PageStore& store);

  void create(BlobId id, ContentId base, u64 size);
  void destroy(BlobId id);
  void resize(BlobId id, u64 size);
  void read(BlobId id, u64 offset, std::span<u8> out);
  void write(BlobId id, u64 offset, std::span<const u8> in);
  void zero(BlobId id, Range range);
  void note_change(BlobId id) { change(id); }

  bool is_pristine(BlobId id) const { return version(id).pristine; }
  ContentId content_id(BlobId id);

  BlobView view(BlobId id, bool shared_and_writable);
  int descriptor(const BlobView& view);
  // Rises whenever a view or a content id that was handed out may no longer hold.
  u64 epoch() const { return epoch_; }

  Versions capture();
  void restore(const Versions& target);

  HostContents contents;

 private:
  struct Extent {
    u64 offset = 0;
    u32 order = 0;         // It has room for 2^order bytes.
    bool exposed = false;  // Guests may have written to it, so it is newer than the BlobBytes.
  };

  BlobBytes& version(BlobId id) const { return *versions_[static_cast<size_t>(id)]; }
  BlobBytes& unshare(BlobId id);
  BlobBytes& change(BlobId id);
  Extent* find_extent(BlobId id);
  Extent& make_extent(BlobId id);
  void drop_extent(BlobId id);
  void zero_extent(const Extent& extent, Range range);
  void for_each_changed_page(const Extent& extent, const BlobBytes& bytes,
                             const std::function<void(u64 page, u8* data)>& visit);
  void harvest(BlobId id);
  bool restore_extent(const Extent& extent, const BlobBytes& from, const BlobBytes* to);

  PageStore& store_;
  Versions versions_;
  u64 epoch_ = 0;

  int arena_fd_;
  u8* arena_;
  u64 arena_top_ = 0;
  std::array<std::vector<u64>, 64> free_extents_;
  std::map<BlobId, Extent> extents_;
};

}  // namespace norn::machine
