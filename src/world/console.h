#pragma once

#include <span>

#include "kernel/fs/file.h"
#include "timeline/setup.h"

namespace norn::kernel {
class Kernel;
}

namespace norn::world {

// The far ends of a command's standard streams, outside the simulation.
class Console {
 public:
  enum class Stream : u8 { kOutput, kError };

  virtual ~Console() = default;
  // The input from `offset` on: at least one byte, or none at its end. Good until the next call.
  virtual std::span<const u8> input(u64 offset) = 0;
  // Returns false once nobody reads the stream.
  virtual bool write(Stream stream, std::span<const u8> bytes) = 0;
};

// Files that look like pipes, whatever the host's are, and never block.
std::array<kernel::FilePtr, 3> open_standard_streams(kernel::Kernel& kernel, Console& console,
                                                     const timeline::Setup& setup);

}  // namespace norn::world
