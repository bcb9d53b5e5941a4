#pragma once

#include <elf.h>

#include <string>
#include <vector>

#include "kernel/fs/file.h"

namespace norn::kernel {

class AddressSpace;

// An x86-64 program or interpreter whose headers have been checked.
class ElfFile {
 public:
  // Where it was mapped.
  struct Loaded {
    u64 bias = 0;
    u64 entry = 0;
    u64 headers = 0;
    Range code;
    Range data;
    u64 end = 0;
  };

  // ENOEXEC for anything else, and for a file that is shorter than its headers say.
  static Result<ElfFile> read(Task& task, const FilePtr& file);

  const std::string& interpreter() const { return interpreter_; }
  size_t segment_count() const { return segments_.size(); }
  bool wants_executable_stack() const;

  // `base` is where a position-independent file goes; 0 for anywhere. The bytes that must be
  // zeroed in partly filled pages are added to `tails`, for when the whole space is laid out.
  Result<Loaded> map(AddressSpace& space, u64 base, std::vector<Range>& tails) const;

 private:
  Status map_segment(AddressSpace& space, const Elf64_Phdr& segment, u64 bias,
                     std::vector<Range>& tails) const;

  Elf64_Ehdr header_{};
  std::vector<Elf64_Phdr> segments_;
  std::string interpreter_;
  std::shared_ptr<const Backing> backing_;
  Range span_{UINT64_MAX, 0};
  u64 alignment_ = kPageSize;
};

// Returns how many bytes there were.
Result<size_t> read_file_at(Task& task, File& file, u64 offset, void* out, size_t size);

}  // namespace norn::kernel
