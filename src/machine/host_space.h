#pragma once

#include <memory>

#include "machine/blobs.h"
#include "machine/dirty_pages.h"
#include "machine/guest_faults.h"
#include "machine/host_mappings.h"
#include "machine/host_processes.h"

namespace norn::machine {

// A host process that holds a guest address space. Its mappings are only a cache: each piece is
// mapped when first touched, and any piece can be dropped again. Where nothing is mapped, the
// private pages are those of `pages_`; where something is, `pages_` is what it held when it was
// last compared. So a fork or a restore costs as much as differs, and a reservation nothing.
//
// Apart from the constructor, destructor and plain getters, calls must be made in `process`.
class HostSpace final : public translator::CodeSource, public FaultResolver, Pinned {
 public:
  HostSpace(PageStore& store, Blobs& blobs, translator::Translator& translator);

  // Becomes the space with this layout and these private pages.
  void adopt(const Layout& layout, const PageTable& pages);
  // Call before each access to guest memory.
  void prepare() {
    if (epoch_ != blobs_.epoch()) revalidate(true);
    touched_ = true;
  }
  bool is_touched() const { return touched_; }
  // The private pages as they are now. Unless `is_touched`, it may be called from anywhere.
  const PageTable& capture();
  // Gives back its memory, and holds no space any more.
  void clear();

  void unmap(Range range);
  void discard(Range range);
  void protect(Range range, int protection);
  void move(Range from, u64 to);

  // Visits the private pages that are not all zeros, and frees those that are.
  void for_each_used_page(const std::function<void(u64 address, const u8* bytes)>& visit);
  u64 mapped_private_bytes() const { return mappings_.private_bytes(); }
  u64 stored_bytes() const { return pages_.page_count() * kPageSize; }
  translator::SpaceCode& code() { return *code_; }

  std::optional<translator::CodeRegion> code_at(u64 address) override;
  size_t fetch(u64 address, void* out, size_t size) override;
  void watch(u64 page) override { mappings_.watch(page); }

  Verdict resolve(u64 address, bool writing) override;
  void forget_code(u64 page) override { invalidate_code({page, page + kPageSize}); }
  bool raise_fault(const siginfo_t& info, ucontext_t& context) override;
  bool retry_code_write(u64 page, ucontext_t& context) override;

  HostProcess process;
  u64 likeness = 0;
  u64 last_use = 0;

 private:
  using PageCheck = std::function<bool(const HostMapping&, u64 page)>;

  HostMapping wanted_mapping(const Region& region, BlobView& view);
  bool materialize(const Region& region, u64 address);
  void revalidate(bool keep_writes);
  Range matching_prefix(HostMapping& mapping);
  void compare_pages(Range range, const PageCheck& is_dirty);
  void harvest(Range range);
  void revert(const HostMapping& mapping, u64 page, const u8* bytes);
  void invalidate_code(Range range);

  Blobs& blobs_;
  translator::Translator& translator_;
  std::unique_ptr<translator::SpaceCode> code_;
  const Layout* layout_ = nullptr;
  HostMappings mappings_;
  DirtyPages dirty_;
  PageTable pages_;
  u64 epoch_ = 0;
  u64 unchecked_bytes_ = 0;
  bool touched_ = false;
};

// Moves the entries of `from` so that they start at `to`.
void move_pages(PageTable& pages, Range from, u64 to);

}  // namespace norn::machine
