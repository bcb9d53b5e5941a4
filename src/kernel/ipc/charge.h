#pragma once

#include <utility>

#include "base/result.h"
#include "base/types.h"

namespace norn::kernel {

class Kernel;

// A share of the state heap that a guest made the kernel hold. Linux bounds each pipe and socket,
// and leaves their total to the size of memory; ours has to fit a heap that is snapshotted.
class Charge {
 public:
  // Room for 4,000 full pipes, or for 200,000 idle sockets.
  static constexpr u64 kTotalBytesMax = 256 * kMiB;

  explicit Charge(Kernel& kernel);
  Charge(Charge&& other) noexcept : total_(other.total_), bytes_(std::exchange(other.bytes_, 0)) {}
  ~Charge() { release(); }

  // Each fails with `error` if the total would pass the bound.
  static Result<Charge> take(Kernel& kernel, u64 bytes, int error);
  Status resize(u64 bytes, int error);
  void release() { total_ -= std::exchange(bytes_, 0); }

  u64 bytes() const { return bytes_; }

 private:
  u64& total_;
  u64 bytes_ = 0;
};

}  // namespace norn::kernel
