#pragma once

#include <optional>
#include <span>

#include "base/location.h"
#include "base/types.h"
#include "machine/window.h"
#include "translator/translator.h"

namespace norn::machine {

// State names the machine's objects only by these ids.
enum class SpaceId : u32 {};
enum class BlobId : u32 { kNone };
enum class FiberId : u32 { kDriver };  // The driver is the fiber that called into the simulation.

// The largest blob, and so the largest file.
constexpr u64 kBlobBytesMax = u64{1} << 44;

// A run of guest addresses that are mapped alike.
struct Region {
  Range range;
  int protection = 0;           // PROT_READ, PROT_WRITE and PROT_EXEC.
  bool shared = false;          // Writes go to the blob rather than to a private copy.
  BlobId blob = BlobId::kNone;  // Without one, pages start as zeros.
  u64 offset = 0;               // Of `range.start` within the blob.
  bool aliased = false;         // Some mapping, in any space, may write to the blob.
};

// What is mapped where. The kernel keeps the truth, and host mappings are a cache of it.
class Layout {
 public:
  virtual ~Layout() = default;
  virtual std::optional<Region> region_at(u64 address) const = 0;
  // Equal for spaces that run the same program, whose host mappings are worth reusing.
  virtual u64 likeness() const = 0;
};

// All that the kernel needs of the host. Any call may move the caller to another host process.
class Machine {
 public:
  virtual ~Machine() = default;

  // Address spaces. A layout outlives its space.
  virtual SpaceId create_space(const Layout& layout) = 0;
  // A new space that starts with the private pages of `parent`.
  virtual SpaceId copy_space(SpaceId parent, const Layout& layout) = 0;
  virtual void destroy_space(SpaceId space) = 0;
  // Drops the private pages in `range`, which is about to be unmapped or replaced.
  virtual void unmap(SpaceId space, Range range) = 0;
  // Drops the private pages in `range`, which stays mapped.
  virtual void discard(SpaceId space, Range range) = 0;
  // The layout now gives `range` this protection.
  virtual void protect(SpaceId space, Range range, int protection) = 0;
  // Carries the private pages of `from` to the unmapped addresses at `to`.
  virtual void move(SpaceId space, Range from, u64 to) = 0;
  // Each returns how many bytes it copied before meeting a page that the guest could not access.
  virtual size_t read(SpaceId space, u64 address, void* out, size_t size) = 0;
  virtual size_t write(SpaceId space, u64 address, const void* in, size_t size) = 0;

  // Blobs: the bytes of files and of shared memory. Reads, writes and mappings see the same pages.
  // A blob starts as `size` bytes of `base`, or of zeros.
  virtual BlobId create_blob(ContentId base, u64 size) = 0;
  virtual void destroy_blob(BlobId blob) = 0;
  virtual void resize_blob(BlobId blob, u64 size) = 0;
  // These stay within the blob's size.
  virtual void read_blob(BlobId blob, u64 offset, std::span<u8> out) = 0;
  virtual void write_blob(BlobId blob, u64 offset, std::span<const u8> in) = 0;
  virtual void zero_blob(BlobId blob, Range range) = 0;
  // From now on a mapping may write to it.
  virtual void alias_blob(BlobId blob) = 0;

  // Whether more than `limit_bytes` of private pages hold anything but zeros. Equal pages at one
  // address count once, as after a fork. The answer depends on state alone.
  virtual bool uses_more_than(u64 limit_bytes) = 0;
  // The same measure, exactly, for one space's private pages. Slow.
  virtual u64 private_bytes(SpaceId space) = 0;

  // Guest code.
  virtual translator::Exit run(SpaceId space, translator::Cpu& cpu,
                               const translator::RunOptions& options) = 0;
  virtual std::optional<translator::Access> splittable_access(SpaceId space,
                                                              const translator::Cpu& cpu) = 0;
  virtual Location location_of(SpaceId space, u64 address) = 0;
  virtual void set_stops(std::span<const Location> stops) = 0;

  // Fibers. `entry` never returns: it switches away for good, and another fiber destroys it.
  virtual FiberId create_fiber(void (*entry)(void*), void* argument) = 0;
  virtual void destroy_fiber(FiberId fiber) = 0;
  virtual void switch_to(FiberId fiber) = 0;
};

}  // namespace norn::machine
