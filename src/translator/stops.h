#pragma once

#include <map>
#include <vector>

#include "translator/block.h"

namespace norn::translator {

// Every location that has ever been armed. Each translation of one starts with five bytes that are
// a jump while it is armed and a nop otherwise, so arming it again translates nothing.
class Stops {
 public:
  // Returns the locations that were never armed before, whose translations lack those bytes.
  std::vector<Location> arm_only(std::span<const Location> locations);
  bool any_armed() const { return !armed_.empty(); }

  bool knows_any(Location start, u64 size) const;
  bool knows(Location location) const { return knows_any(location, 1); }
  // Writes the five bytes for a known location.
  void add_site(Location location, const Block& block, Assembler& code, const u8* stub);
  void forget_sites();

 private:
  struct Site {
    const Block* block;
    u8* code;
    const u8* stub;
  };
  struct Stop {
    bool wanted = false;
    bool armed = false;
    std::vector<Site> sites;
  };

  static void write(Assembler& code, const u8* stub, bool armed);
  static void update(Stop& stop);

  std::map<Location, Stop> known_;
  std::vector<Stop*> armed_;
};

}  // namespace norn::translator
