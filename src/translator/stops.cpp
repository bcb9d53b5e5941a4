#include "translator/stops.h"

namespace norn::translator {

std::vector<Location> Stops::arm_only(std::span<const Location> locations) {
  std::vector<Location> added;
  for (Stop* stop : armed_) stop->wanted = false;
  for (const Location& location : locations) {
    const auto [found, is_new] = known_.try_emplace(location);
    if (is_new) added.push_back(location);
    Stop& stop = found->second;
    if (!stop.armed && !stop.wanted) armed_.push_back(&stop);
    stop.wanted = true;
  }
  for (Stop* stop : armed_) update(*stop);
  std::erase_if(armed_, [](const Stop* stop) { return !stop->armed; });
  return added;
}

bool Stops::knows_any(Location start, u64 size) const {
  const auto next = known_.lower_bound(start);
  return next != known_.end() && next->first < Location{start.content, start.offset + size};
}

void Stops::add_site(Location location, const Block& block, Assembler& code, const u8* stub) {
  Stop& stop = known_[location];
  stop.sites.push_back({&block, code.here(), stub});
  write(code, stub, stop.armed);
}

void Stops::forget_sites() {
  std::erase_if(known_, [](const auto& item) { return !item.second.armed; });
  for (Stop* stop : armed_) stop->sites.clear();
}

void Stops::write(Assembler& code, const u8* stub, bool armed) {
  if (armed) {
    code.jump(stub);
  } else {
    code.long_nop();
  }
}

void Stops::update(Stop& stop) {
  if (stop.armed == stop.wanted) return;
  stop.armed = stop.wanted;
  std::erase_if(stop.sites,
                [](const Site& site) { return site.block->state == Block::State::kDead; });
  for (const Site& site : stop.sites) {
    Assembler code(site.code);
    write(code, site.stub, stop.armed);
  }
}

}  // namespace norn::translator
