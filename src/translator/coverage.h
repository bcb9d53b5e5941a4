#pragma once

#include "base/hash.h"
#include "translator/flat_map.h"
#include "translator/translator.h"

namespace norn::translator {

// Tells the observer of each direction of each branch once. It outlasts translations, so that
// code which is translated again carries no probes that have already fired.
class Coverage {
 public:
  Coverage(Observer& observer, bool enabled) : observer_(observer), enabled_(enabled) {}

  bool wants(Location branch, bool taken) const {
    return enabled_ && (seen_.get(key(branch)) & bit(taken)) == 0;
  }

  void report(Location branch, bool taken) {
    const u8 seen = seen_.get(key(branch));
    if ((seen & bit(taken)) != 0) return;
    seen_.set(key(branch), seen | bit(taken));
    observer_.on_edge(branch, taken);
  }

 private:
  static u64 key(Location branch) {
    return (mix(0, branch.content) | u64{1} << 63) ^ branch.offset;
  }
  static u8 bit(bool taken) { return taken ? 2 : 1; }

  Observer& observer_;
  bool enabled_;
  FlatMap<u8, 7> seen_;
};

}  // namespace norn::translator
