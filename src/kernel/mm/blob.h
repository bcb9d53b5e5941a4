#pragma once

#include <span>

#include "base/location.h"
#include "base/types.h"

namespace norn::machine {
class Machine;
enum class BlobId : u32;
}  // namespace norn::machine

namespace norn::kernel {

// The bytes of a file or of shared memory. They lie outside the state heap, are snapshotted by
// the page, and are the very pages that mappings see. Holes cost nothing.
class Blob : Pinned {
 public:
  // Starts as `size` bytes of the pinned host content `base`, or of zeros.
  explicit Blob(machine::Machine& machine, u64 size = 0, ContentId base = kNoContent);
  ~Blob();

  machine::BlobId id() const { return id_; }
  u64 size() const { return size_; }
  // The host content that it still equals, or kNoContent once it may have changed.
  ContentId pristine_content() const { return pristine_; }

  // At most machine::kBlobBytesMax. New bytes are zeros.
  void resize(u64 size);
  // Returns how many bytes there were before the end.
  size_t read(u64 offset, std::span<u8> out) const;
  // Grows the blob as needed.
  void write(u64 offset, std::span<const u8> in);
  void zero(Range range);

  // Shared mappings that are writable or could be made so: F_SEAL_WRITE needs to know.
  u32 writable_mappings() const { return writable_mappings_; }
  void add_writable_mapping();
  void remove_writable_mapping() { --writable_mappings_; }

 private:
  machine::Machine& machine_;
  machine::BlobId id_;
  u64 size_;
  ContentId pristine_;
  u32 writable_mappings_ = 0;
};

}  // namespace norn::kernel
