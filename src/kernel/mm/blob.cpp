#include "kernel/mm/blob.h"

#include <algorithm>

#include "machine/machine.h"

namespace norn::kernel {

Blob::Blob(machine::Machine& machine, u64 size, ContentId base)
    : machine_(machine), id_(machine.create_blob(base, size)), size_(size), pristine_(base) {}

Blob::~Blob() { machine_.destroy_blob(id_); }

void Blob::resize(u64 size) {
  if (size == size_) return;
  pristine_ = kNoContent;
  size_ = size;
  machine_.resize_blob(id_, size);
}

size_t Blob::read(u64 offset, std::span<u8> out) const {
  if (offset >= size_ || out.empty()) return 0;
  out = out.first(std::min(out.size(), size_ - offset));
  machine_.read_blob(id_, offset, out);
  return out.size();
}

void Blob::write(u64 offset, std::span<const u8> in) {
  if (in.empty()) return;
  pristine_ = kNoContent;
  resize(std::max(size_, offset + in.size()));
  machine_.write_blob(id_, offset, in);
}

void Blob::zero(Range range) {
  range = range.intersect({0, size_});
  if (range.empty()) return;
  pristine_ = kNoContent;
  machine_.zero_blob(id_, range);
}

void Blob::add_writable_mapping() {
  pristine_ = kNoContent;
  if (writable_mappings_++ == 0) machine_.alias_blob(id_);
}

}  // namespace norn::kernel
