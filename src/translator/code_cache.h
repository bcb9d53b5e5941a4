#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "translator/block_builder.h"

namespace norn::translator {

class Space;

// All of a worker's translations, and the links between them.
class CodeCache : Pinned {
 public:
  CodeCache(std::span<u8> memory, Observer& observer, bool coverage);

  Arena& arena() { return arena_; }
  Coverage& coverage() { return coverage_; }
  const Emitter& emitter() const { return emitter_; }
  const Stops& stops() const { return stops_; }

  void add_space(Space& space) { spaces_.push_back(&space); }
  void remove_space(Space& space) { std::erase(spaces_, &space); }

  // The translations of a kFile region, which every space that maps it shares.
  Unit& unit_of(const CodeRegion& region);

  // These two need `arena().has_room()`.
  Entry* translate(const Request& request, const Source& source);
  void link(Edge& edge, const Entry& target);

  // Forgets every translation. No record of the arena may be used afterwards.
  void flush();
  void set_stops(std::span<const Location> locations);

  // The block whose host code holds `address`, if any.
  const Block* block_at(const u8* address) const;

  // Instructions run by this worker. It only ever decides how code is translated.
  u64 clock() const { return clock_; }
  void advance_clock(u64 instructions) { clock_ += instructions; }

 private:
  void discard_blocks_covering(Location location);

  Arena arena_;
  Emitter emitter_{arena_};
  Stops stops_;
  Coverage coverage_;
  BlockBuilder builder_{arena_, emitter_, stops_, coverage_};

  std::map<std::tuple<ContentId, u64, u64, u64>, Unit> file_units_;
  std::vector<const Block*> blocks_;  // In the order of their host code.
  FlatMap<Block*> blocks_by_page_;    // Of their locations.
  std::vector<Space*> spaces_;
  u64 clock_ = 0;
};

}  // namespace norn::translator
