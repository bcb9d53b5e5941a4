#pragma once

#include <compare>

#include "base/types.h"

namespace norn {

// Names the bytes of a file, by their hash.
using ContentId = u64;
// Stands for code that no file holds.
constexpr ContentId kNoContent = 0;

// An instruction, named in a way that does not depend on where its file was loaded.
struct Location {
  ContentId content = kNoContent;
  u64 offset = 0;  // Within the file; for kNoContent, the address.

  auto operator<=>(const Location&) const = default;
};

}  // namespace norn
