#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "translator/block_builder.h"
#include "translator/sampler.h"

namespace norn::translator {

class Space;

// All of a worker's translations, and the links between them.
class CodeCache : Pinned {
 public:
  CodeCache(std::span<u8> memory, Observer& observer, bool coverage);

  Arena& arena() { return arena_; }
  Coverage& coverage() { return coverage_; }
  Sampler& sampler() { return sampler_; }
  const Emitter& emitter() const { return emitter_; }
  const Stops& stops() const { return stops_; }

  void add_space(Space& space) { spaces_.push_back(&space); }
  void remove_space(Space& space) {
    std::erase(spaces_, &space);
    sampler_.lose_track();
  }

  // The translations of a kFile region, which every space that maps it shares.
  Unit& unit_of(const CodeRegion& region);

  // These need `arena().has_room()`.
  Entry* translate(const Request& request, const Source& source);
  // Puts a trace in the place of a hot basic block, which was last reached from `previous`.
  Block& promote(Block& head, const Block& previous);
  void link(Edge& edge, const Entry& target);
  void add_header(const Entry& entry) { entry.block->header = emitter_.detached_header(entry); }

  // Forgets every translation. No record of the arena may be used afterwards.
  void flush();
  void set_stops(std::span<const Location> locations);

  // The block whose host code holds `address`, if any.
  const Block* block_at(const u8* address) const;

  // Instructions run by this worker. It only ever decides how code is translated.
  u64 clock() const { return clock_; }
  void advance_clock(u64 instructions) { clock_ += instructions; }

 private:
  void enrol(Block& block);
  void make_unreachable(Block& block);
  void discard_blocks_covering(Location location);

  Arena arena_;
  Emitter emitter_{arena_};
  Stops stops_;
  Coverage coverage_;
  Sampler sampler_;
  BlockBuilder builder_{arena_, emitter_, stops_, coverage_};

  std::map<std::tuple<ContentId, u64, u64, u64>, Unit> file_units_;
  std::array<std::vector<const Block*>, 2> blocks_;  // By zone, in the order of their host code.
  FlatMap<Segment*> segments_by_page_;               // Of their locations.
  std::vector<Space*> spaces_;
  u64 clock_ = 0;
};

}  // namespace norn::translator
