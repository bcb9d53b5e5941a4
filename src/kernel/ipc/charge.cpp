#include "kernel/ipc/charge.h"

#include "kernel/kernel.h"

namespace norn::kernel {

Charge::Charge(Kernel& kernel) : total_(kernel.charged_bytes) {}

Result<Charge> Charge::take(Kernel& kernel, u64 bytes, int error) {
  Charge charge(kernel);
  TRY(charge.resize(bytes, error));
  return charge;
}

Status Charge::resize(u64 bytes, int error) {
  const u64 others = total_ - bytes_;
  if (bytes > kTotalBytesMax - others) return Errno{error};
  total_ = others + bytes;
  bytes_ = bytes;
  return {};
}

}  // namespace norn::kernel
