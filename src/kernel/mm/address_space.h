#pragma once

#include <map>
#include <vector>

#include "kernel/mm/guest_memory.h"
#include "kernel/mm/mapping.h"
#include "machine/machine.h"

namespace norn::kernel {

class File;
class Kernel;

// Where execve put things, for /proc and brk.
struct ProgramImage {
  std::shared_ptr<File> executable;
  u64 name_hash = 0;
  Range code;
  Range data;
  Range heap;  // Its end is the break.
  Range arguments;
  Range environment;
  u64 initial_stack_pointer = 0;
  std::vector<u64> aux_vector;
};

// The mappings of a process. Ranges passed in are page-aligned.
class AddressSpace final : public machine::Layout, Pinned {
 public:
  using Mappings = std::map<u64, Mapping>;  // By end address.

  // These fit what every sanitizer expects, and never vary, so that translations can be reused.
  static constexpr u64 kStackTop = 0x7ffc'0000'0000;
  static constexpr u64 kMappingsTop = 0x7f80'0000'0000;
  static constexpr u64 kPositionIndependentBase = 0x5555'5555'4000;

  // How `map` treats the address that it is given.
  enum class Placement : u8 { kHint, kLow2GiB, kReplace, kNoReplace };

  explicit AddressSpace(Kernel& kernel);
  // The copy that fork makes.
  AddressSpace(Kernel& kernel, const AddressSpace& parent);
  ~AddressSpace() override;

  machine::SpaceId id() const { return id_; }
  // Unlike the id, it is never reused.
  u64 serial() const { return serial_; }
  const GuestMemory& memory() const { return memory_; }
  const Mappings& mappings() const { return mappings_; }
  const Mapping* find(u64 address) const;
  bool is_mapped(Range range) const;
  bool is_free(Range range) const;
  u64 mapped_bytes() const { return mapped_bytes_; }
  // Private writable mappings, as RLIMIT_DATA counts them.
  u64 data_bytes() const { return data_bytes_; }
  // What to report as the resident size. It follows from the mappings alone.
  u64 resident_estimate_bytes() const;

  // Returns the address chosen.
  Result<u64> map(Mapping mapping, Placement placement);
  void unmap(Range range);
  Status protect(Range range, int protection);
  Status discard(Range range);
  Status change_flags(Range range, u8 set, u8 clear);
  // Moves or resizes part of one mapping, by the rules of mremap(2).
  Result<u64> remap(Range old, u64 new_size, int flags, u64 new_address);

  std::optional<machine::Region> region_at(u64 address) const override;
  u64 likeness() const override { return image.name_hash; }

  ProgramImage image;

 private:
  Result<u64> choose_address(Range wanted, Placement placement);
  Result<u64> find_gap(u64 size, u64 top, u64& largest_skipped) const;
  Status check_commit(const Mapping& mapping) const;
  Result<u64> relocate(Mapping moved, Range old, int flags, u64 new_address);
  void account(const Mapping& mapping, i64 sign);
  void insert(Mapping mapping);
  void erase(Range range);
  void split_at(u64 address);
  void merge_around(Range range);
  template <class Change>
  Status change(Range range, Change change_one);

  Kernel& kernel_;
  u64 serial_;
  machine::SpaceId id_;
  GuestMemory memory_;
  Mappings mappings_;
  u64 mapped_bytes_ = 0;
  u64 data_bytes_ = 0;
  u64 committed_bytes_ = 0;
  // No gap above `search_start_` is larger than `largest_skipped_gap_`.
  u64 search_start_ = kMappingsTop;
  u64 largest_skipped_gap_ = 0;
};

}  // namespace norn::kernel
