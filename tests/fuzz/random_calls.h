#pragma once

#include <string_view>

#include "base/random.h"
#include "kernel/syscalls/table.h"
#include "machine/machine.h"

namespace norn {

// Makes up system calls: mostly plausible, so that they get past the first checks, and often
// absurd.
class RandomCalls {
 public:
  // Guests must have this mapped.
  static constexpr Range kScratch{0x40'0000, 0x42'0000};

  RandomCalls(machine::Machine& machine, u64 seed) : machine_(machine), random_(seed) {}
  void prepare(machine::SpaceId space, translator::Cpu& cpu);

 private:
  u64 place(const void* bytes, size_t size);
  u64 text(std::string_view value);
  u64 number();
  u64 path();
  u64 pointer(int depth);
  u64 socket_address();
  std::pair<u64, kernel::SyscallArguments> productive_call();
  std::pair<u64, kernel::SyscallArguments> any_call();

  template <class T, size_t Size>
  T pick(const T (&choices)[Size]) {
    return choices[random_.below(Size)];
  }

  machine::Machine& machine_;
  machine::SpaceId space_{};
  Random random_;
};

}  // namespace norn
