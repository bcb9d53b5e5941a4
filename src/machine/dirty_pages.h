#pragma once

#include <functional>
#include <span>

#include "base/types.h"

namespace norn::machine {

// Finds the pages of the calling process that may differ from their backing. It errs only by
// naming too many, and callers compare. On Linux 6.7 and later it can write-protect clean pages
// and so leave them out; before that, or with NORN_COMPARE_PAGES set, it names every private page.
class DirtyPages : Pinned {
 public:
  ~DirtyPages();

  // `ranges` are in rising order. Pages between them may be named too.
  void find(std::span<const Range> ranges, const std::function<void(Range)>& visit);
  // From now on `find` leaves out these anonymous pages until they are written, if it can.
  void skip_until_written(Range range);

 private:
  void open_pagemap();
  bool scan(Range range, u64 flags, const std::function<void(Range)>& visit) const;
  void read_entries(Range range, const std::function<void(Range)>& visit) const;

  int pagemap_fd_ = -1;
  int userfault_fd_ = -1;
  bool can_scan_ = false;
  bool tried_userfault_ = false;
};

}  // namespace norn::machine
