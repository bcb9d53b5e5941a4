#pragma once

#include <map>
#include <set>

#include "base/location.h"

namespace norn::machine {

// A piece of guest memory that the host has mapped.
struct HostMapping {
  enum class Kind : u8 { kAnonymous, kPrivateFile, kSharedFile };

  Range range;
  int protection = 0;  // The guest's.
  Kind kind = Kind::kAnonymous;
  ContentId content = kNoContent;  // As in BlobView.
  u64 offset = 0;                  // Of `range.start` in the host's file.
  bool maybe_dirty = false;        // Private, and writable at some time since it was compared.
  bool tracked = false;            // DirtyPages has been told to skip it.

  HostMapping slice(Range part) const;
};

// The guest addresses that the calling process has mapped. All others are reserved, and fault.
class HostMappings : Pinned {
 public:
  using Map = std::map<u64, HostMapping>;  // By end address.

  Map& all() { return mappings_; }
  HostMapping* find(u64 address);
  // The unmapped addresses around `address`, within `bounds`.
  Range gap_around(u64 address, Range bounds) const;
  u64 private_bytes() const { return private_bytes_; }

  // Cuts the mappings at both ends of `range`, and visits those inside.
  template <class Visit>
  void for_each_in(Range range, Visit visit) {
    for (auto it = isolate(range); it != mappings_.end() && it->first <= range.end;) {
      visit((it++)->second);
    }
  }

  // The host mapping starts out writable if `filling`; end that with `apply_protection`.
  void add(const HostMapping& mapping, int fd, bool filling);
  void remove(Range range);
  // Returns false if the host cannot move it in one step.
  bool move(const HostMapping& mapping, u64 to);
  void apply_protection(const HostMapping& mapping);

  // Writes to watched pages fault, whatever the guest's protection, and whether mapped yet or not.
  void watch(u64 page);
  void unwatch(Range range);
  bool is_watched(u64 page) const { return watched_.contains(page); }

  // Sets a private page to `bytes`, or to zeros if null, even where the guest could not.
  void overwrite(const HostMapping& mapping, u64 page, const u8* bytes);

 private:
  Map::iterator isolate(Range range);
  void protect_watched(const HostMapping& mapping);

  Map mappings_;
  std::set<u64> watched_;
  u64 private_bytes_ = 0;
};

}  // namespace norn::machine
