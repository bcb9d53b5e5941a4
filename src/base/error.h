#pragma once

#include <stdexcept>

namespace norn {

// Exceptions are for the coordinator. Simulation code uses Result and NORN_CHECK.

// A wrong call or setup, or a missing or changed input: something that the user can put right.
class UserError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A fault of norn's own.
class InternalError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace norn
