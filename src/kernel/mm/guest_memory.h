#pragma once

#include <string>
#include <type_traits>

#include "kernel/abi/types.h"

namespace norn::machine {
class Machine;
enum class SpaceId : u32;
}  // namespace norn::machine
namespace norn::timeline {
class Digest;
}

namespace norn::kernel {

// Copies to and from one address space, of any process. All that it writes enters the digest.
class GuestMemory {
 public:
  GuestMemory(machine::Machine& machine, machine::SpaceId space, timeline::Digest& digest)
      : machine_(machine), space_(space), digest_(digest) {}

  // These return how many bytes they copied before a fault.
  size_t read_some(u64 address, void* out, size_t size) const;
  size_t write_some(u64 address, const void* in, size_t size) const;

  Status read(u64 address, void* out, size_t size) const {
    return read_some(address, out, size) == size ? Status{} : Errno{EFAULT};
  }
  Status write(u64 address, const void* in, size_t size) const {
    return write_some(address, in, size) == size ? Status{} : Errno{EFAULT};
  }

  template <class T>
  Result<T> load(GuestPtr<T> from) const {
    T value;
    TRY(read(from.address, &value, sizeof value));
    return value;
  }

  // Padding reaches the guest as zeros, never as what norn's stack held.
  template <class T>
  Status store(GuestPtr<T> to, std::type_identity_t<T> value) const {
#if __has_builtin(__builtin_clear_padding)
    __builtin_clear_padding(&value);
#endif
    return write(to.address, &value, sizeof value);
  }
  template <class T>
  Status store_unless_null(GuestPtr<T> to, const std::type_identity_t<T>& value) const {
    return to ? store(to, value) : Status{};
  }

  // ENAMETOOLONG if the first `size_max` bytes hold no NUL.
  Result<std::string> load_string(GuestString from, size_t size_max) const;

 private:
  machine::Machine& machine_;
  machine::SpaceId space_;
  timeline::Digest& digest_;
};

}  // namespace norn::kernel
