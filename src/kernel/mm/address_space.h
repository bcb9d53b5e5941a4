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

  // How `map` treats the address that it is given.
  enum class Placement : u8 { kHint, kLow2GiB, kReplace, kNoReplace };

  explicit AddressSpace(Kernel& kernel);
  // The copy that fork makes.
  AddressSpace(Kernel& kernel, const AddressSpace& parent);
  ~AddressSpace() override;

  machine::SpaceId id() const { return id_; }
  const GuestMemory& memory() const { return memory_; }
  const Mappings& mappings() const { return mappings_; }
  const Mapping* find(u64 address) const;
  bool is_mapped(Range range) const;
  u64 mapped_bytes() const { return mapped_bytes_; }
  // Private writable mappings, as RLIMIT_DATA counts them.
  u64 data_bytes() const { return data_bytes_; }
  // What to report as the resident size. It follows from the mappings alone.
  u64 resident_estimate_bytes() const;
  Location location_of(u64 address) const;

  // Returns the address chosen.
  Result<u64> map(Mapping mapping, Placement placement);
  void unmap(Range range);
  Status protect(Range range, int protection);
  Status discard(Range range);
  Status change_flags(Range range, u8 set, u8 clear);
  // Moves or resizes part of one mapping, by the rules of mremap(2).
  Result<u64> remap(Range old, u64 new_size, int flags, u64 new_address);

  std::optional<machine::Region> region_at(u64 address) const override;

  ProgramImage image;

 private:
  Result<u64> choose_address(Range wanted, Placement placement);
  bool is_free(Range range) const;
  Status check_commit(const Mapping& mapping) const;
  void account(const Mapping& mapping, i64 sign);
  void insert(Mapping mapping);
  void erase(Range range);
  void split_at(u64 address);
  void merge_around(Range range);
  template <class Change>
  Status change(Range range, Change change_one);

  Kernel& kernel_;
  machine::SpaceId id_;
  GuestMemory memory_;
  Mappings mappings_;
  u64 mapped_bytes_ = 0;
  u64 data_bytes_ = 0;
};

}  // namespace norn::kernel
