#include "kernel/task/elf.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <climits>
#include <cstring>

#include "kernel/mm/address_space.h"
#include "kernel/task/task.h"

namespace norn::kernel {
namespace {

using Placement = AddressSpace::Placement;

constexpr size_t kHeaderTableBytesMax = 64 * kKiB;

int protection_of(const Elf64_Phdr& segment) {
  return ((segment.p_flags & PF_R) != 0 ? PROT_READ : 0) |
         ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
         ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
}

bool is_loadable(const Elf64_Phdr& segment, u64 file_size) {
  const u64 top = machine::kUserAddresses.end;
  return segment.p_filesz <= segment.p_memsz && segment.p_memsz < top && segment.p_vaddr < top &&
         (segment.p_filesz == 0 ||
          (segment.p_offset <= file_size && segment.p_filesz <= file_size - segment.p_offset &&
           (segment.p_offset - segment.p_vaddr) % kPageSize == 0));
}

Status read_exactly(Task& task, File& file, u64 offset, void* out, size_t size) {
  const bool whole =
      offset < machine::kBlobBytesMax && TRY(read_file_at(task, file, offset, out, size)) == size;
  return whole ? Status{} : Errno{ENOEXEC};
}

}  // namespace

Result<size_t> read_file_at(Task& task, File& file, u64 offset, void* out, size_t size) {
  IoBuffer buffer({static_cast<u8*>(out), size});
  return file.read(task, buffer, {.offset = offset});
}

Result<ElfFile> ElfFile::read(Task& task, const FilePtr& file) {
  ElfFile elf;
  Elf64_Ehdr& header = elf.header_;
  TRY(read_exactly(task, *file, 0, &header, sizeof header));
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return Errno{ENOEXEC};
  if (header.e_machine == EM_386) return task.unsupported("32-bit programs", ENOEXEC);
  const size_t table_bytes = header.e_phnum * sizeof(Elf64_Phdr);
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != EM_X86_64 ||
      (header.e_type != ET_EXEC && header.e_type != ET_DYN) ||
      header.e_phentsize != sizeof(Elf64_Phdr) || table_bytes > kHeaderTableBytesMax) {
    return Errno{ENOEXEC};
  }
  elf.segments_.resize(header.e_phnum);
  TRY(read_exactly(task, *file, header.e_phoff, elf.segments_.data(), table_bytes));
  elf.backing_ = std::make_shared<Backing>(TRY(file->backing(task, false, PROT_READ | PROT_EXEC)));

  for (const Elf64_Phdr& segment : elf.segments_) {
    if (segment.p_type == PT_INTERP && elf.interpreter_.empty()) {
      if (segment.p_filesz < 2 || segment.p_filesz > PATH_MAX) return Errno{ENOEXEC};
      std::string path(segment.p_filesz, '\0');
      TRY(read_exactly(task, *file, segment.p_offset, path.data(), path.size()));
      elf.interpreter_ = path.substr(0, path.find('\0'));
    } else if (segment.p_type == PT_LOAD) {
      if (!is_loadable(segment, elf.backing_->blob->size())) return Errno{ENOEXEC};
      elf.span_ = {std::min(elf.span_.start, page_down(segment.p_vaddr)),
                   std::max(elf.span_.end, page_up(segment.p_vaddr + segment.p_memsz))};
      if (std::has_single_bit(segment.p_align) && segment.p_align <= kGiB) {
        elf.alignment_ = std::max(elf.alignment_, segment.p_align);
      }
    }
  }
  if (elf.span_.empty()) return Errno{ENOEXEC};
  return elf;
}

bool ElfFile::wants_executable_stack() const {
  return std::ranges::any_of(segments_, [](const Elf64_Phdr& segment) {
    return segment.p_type == PT_GNU_STACK && (segment.p_flags & PF_X) != 0;
  });
}

Status ElfFile::map_segment(AddressSpace& space, const Elf64_Phdr& segment, u64 bias,
                            std::vector<Range>& tails) const {
  const u64 start = bias + segment.p_vaddr;
  const u64 file_end = start + segment.p_filesz;
  Range zeros{page_down(start), page_up(start + segment.p_memsz)};
  if (segment.p_filesz > 0) {
    zeros.start = page_up(file_end);
    TRY(space.map({.range = {page_down(start), zeros.start},
                   .protection = protection_of(segment),
                   .offset = page_down(segment.p_offset),
                   .backing = backing_},
                  Placement::kReplace));
    if (segment.p_memsz > segment.p_filesz) tails.push_back({file_end, zeros.start});
  }
  if (!zeros.empty()) {
    TRY(space.map({zeros, protection_of(segment) | PROT_READ | PROT_WRITE}, Placement::kReplace));
  }
  return {};
}

Result<ElfFile::Loaded> ElfFile::map(AddressSpace& space, u64 base,
                                     std::vector<Range>& tails) const {
  Loaded loaded{.code = {UINT64_MAX, 0}};
  if (header_.e_type == ET_DYN) {
    base = align_down(base, alignment_);
    const u64 size = span_.size() + alignment_ - kPageSize;
    const u64 room = TRY(space.map({.range = {base, base + size}}, Placement::kHint));
    space.unmap({room, room + size});
    loaded.bias = align_up(room, alignment_) - span_.start;
  }
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type != PT_LOAD) continue;
    TRY(map_segment(space, segment, loaded.bias, tails));
    const Range part{loaded.bias + segment.p_vaddr,
                     loaded.bias + segment.p_vaddr + segment.p_filesz};
    if (header_.e_phoff - segment.p_offset < segment.p_filesz) {
      loaded.headers = part.start + header_.e_phoff - segment.p_offset;
    }
    if ((segment.p_flags & PF_X) != 0) {
      loaded.code = {std::min(loaded.code.start, part.start), part.end};
    }
    loaded.data = part;
  }
  if (loaded.code.empty()) loaded.code = {};
  loaded.entry = loaded.bias + header_.e_entry;
  loaded.end = loaded.bias + span_.end;
  return loaded;
}

}  // namespace norn::kernel
