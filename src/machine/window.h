#pragma once

#include "base/types.h"

namespace norn::machine {

// All of norn lives here, where no sanitizer puts anything. Guests get the rest.
constexpr Range kWindow{0x5600'0000'0000, 0x5680'0000'0000};
constexpr Range kUserAddresses{0x1'0000, 0x7fff'ffff'f000};

}  // namespace norn::machine
