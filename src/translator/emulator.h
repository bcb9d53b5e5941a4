#pragma once

#include <optional>
#include <span>

#include "translator/translator.h"

namespace norn::translator {

// Guest memory as an instruction sees it. Each call returns the exception that stopped it, if any.
class GuestMemory {
 public:
  virtual std::optional<Exit> read(u64 address, std::span<u8> out) = 0;
  virtual std::optional<Exit> write(u64 address, std::span<const u8> data) = 0;

 protected:
  ~GuestMemory() = default;
};

struct Emulated {
  bool completed = true;  // It counts, and `rip` is past it.
  std::optional<Exit> exit;
};

// Carries out the kEmulated instruction at `cpu.rip`, whose bytes are `code`.
Emulated emulate(std::span<const u8> code, Cpu& cpu, GuestMemory& memory);

}  // namespace norn::translator
