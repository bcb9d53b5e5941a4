// What /proc shows of an address space.

#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "kernel/fs/inode.h"
#include "kernel/mm/address_space.h"
#include "kernel/procfs/reports.h"
#include "kernel/task/container.h"
#include "kernel/task/task.h"

namespace norn::kernel::procfs {
namespace {

// The most of a command line or environment that is shown: more than execve accepts by default.
constexpr u64 kStringsBytesMax = 8 * kMiB;

const AddressSpace* space_of(const Query& query) {
  const Task* task = live_task(query);
  return task != nullptr ? &task->space() : nullptr;
}

std::string_view name_of(const Mapping& mapping) {
  if (mapping.backing) return mapping.backing->name;
  if ((mapping.flags & Mapping::kStack) != 0) return "[stack]";
  return (mapping.flags & Mapping::kHeap) != 0 ? "[heap]" : "";
}

void append_header(std::string& text, const Mapping& mapping, std::string_view name) {
  constexpr size_t kNameColumn = 73;
  const size_t line_start = text.size();
  const auto letter = [&](int bit, char shown) {
    return (mapping.protection & bit) != 0 ? shown : '-';
  };
  const u64 device = mapping.backing ? mapping.backing->device : 0;
  append(text, "{:08x}-{:08x} {}{}{}{} {:08x} {:02x}:{:02x} {} ", mapping.range.start,
         mapping.range.end, letter(PROT_READ, 'r'), letter(PROT_WRITE, 'w'), letter(PROT_EXEC, 'x'),
         mapping.shared ? 's' : 'p', mapping.backing ? mapping.offset : 0, major(device),
         minor(device), mapping.backing ? mapping.backing->inode : 0);
  if (!name.empty()) text.resize(std::max(text.size() + 1, line_start + kNameColumn), ' ');
  for (const char character : name) {
    text += character == '\n' ? std::string_view("\\012") : std::string_view(&character, 1);
  }
  text += '\n';
}

// Resident pages are shown as clean: which are dirty is a cache of the machine's.
void append_residency(std::string& text, u64 resident) {
  const std::pair<std::string_view, u64> rows[] = {
      {"Rss:", resident},    {"Pss:", resident},        {"Pss_Dirty:", 0},
      {"Shared_Clean:", 0},  {"Shared_Dirty:", 0},      {"Private_Clean:", resident},
      {"Private_Dirty:", 0}, {"Referenced:", resident}, {"Anonymous:", 0},
      {"LazyFree:", 0},      {"AnonHugePages:", 0},     {"ShmemPmdMapped:", 0},
      {"FilePmdMapped:", 0}, {"Shared_Hugetlb:", 0},    {"Private_Hugetlb:", 0},
      {"Swap:", 0},          {"SwapPss:", 0},           {"Locked:", 0},
  };
  for (const auto& [label, bytes] : rows) append(text, "{:16}{:8} kB\n", label, bytes / kKiB);
}

void append_flags(std::string& text, const Mapping& mapping) {
  const std::pair<std::string_view, bool> flags[] = {
      {"rd", (mapping.protection & PROT_READ) != 0},
      {"wr", (mapping.protection & PROT_WRITE) != 0},
      {"ex", (mapping.protection & PROT_EXEC) != 0},
      {"sh", mapping.shared},
      {"mr", true},
      {"mw", !mapping.shared || mapping.backing->may_write},
      {"me", true},
      {"ms", mapping.shared},
      {"gd", (mapping.flags & Mapping::kStack) != 0},
      {"dc", (mapping.flags & Mapping::kDontFork) != 0},
      {"nr", (mapping.flags & Mapping::kNoReserve) != 0},
      {"wf", (mapping.flags & Mapping::kWipeOnFork) != 0},
  };
  text += "THPeligible:    0\nVmFlags: ";
  for (const auto& [label, on] : flags) {
    if (on) append(text, "{} ", label);
  }
  text += '\n';
}

std::string read_range(const AddressSpace& space, Range range) {
  std::string bytes(range.empty() ? 0 : std::min(range.size(), kStringsBytesMax), '\0');
  bytes.resize(space.memory().read_some(range.start, bytes.data(), bytes.size()));
  return bytes;
}

// /proc/PID/mem. It has the access that the process itself has.
class MemoryFile final : public NodeFile {
 public:
  MemoryFile(const Path& place, int flags, std::weak_ptr<AddressSpace> space)
      : NodeFile(place, flags), space_(std::move(space)) {}

  Result<size_t> read(Task& /*task*/, IoBuffer& out, const IoOptions& options) override {
    return transfer(out, options, [&](const GuestMemory& memory, u64 address, std::span<u8> page) {
      return out.put(page.first(memory.read_some(address, page.data(), page.size())));
    });
  }
  Result<size_t> write(Task& /*task*/, IoBuffer& in, const IoOptions& options) override {
    return transfer(
        in, options,
        [&](const GuestMemory& memory, u64 address, std::span<u8> page) -> Result<size_t> {
          return memory.write_some(address, page.data(), TRY(in.take(page)));
        });
  }
  bool seekable() const override { return true; }
  Result<i64> seek(Task& /*task*/, i64 offset, int whence) override {
    if (whence == SEEK_END) return Errno{EINVAL};
    return move_position(position_, offset, whence, 0);
  }

 private:
  template <class Copy>
  Result<size_t> transfer(const IoBuffer& buffer, const IoOptions& options, Copy copy) {
    const std::shared_ptr<AddressSpace> space = space_.lock();
    const u64 start = options.offset.value_or(position_);
    size_t done = 0;
    while (space && buffer.remaining() > 0) {
      u8 page[kPageSize];
      const size_t wanted = std::min(sizeof page, buffer.remaining());
      const size_t count = TRY(copy(space->memory(), start + done, std::span(page, wanted)));
      done += count;
      if (!options.offset) position_ += count;
      if (count < wanted) return partial(done, Errno{EIO});
    }
    return done;
  }

  std::weak_ptr<AddressSpace> space_;
  u64 position_ = 0;
};

}  // namespace

MemorySummary summarize_memory(const Query& query) {
  const AddressSpace* space = space_of(query);
  if (space == nullptr) return {};
  MemorySummary summary{.mapped = space->mapped_bytes(),
                        .resident = space->resident_estimate_bytes()};
  for (const auto& [end, mapping] : space->mappings()) {
    if ((mapping.flags & Mapping::kStack) != 0) {
      summary.stack += mapping.range.size();
    } else if ((mapping.protection & PROT_WRITE) != 0) {
      summary.data += mapping.shared ? 0 : mapping.range.size();
    } else if ((mapping.protection & PROT_EXEC) != 0) {
      (mapping.range.overlaps(space->image.code) ? summary.code : summary.libraries) +=
          mapping.range.size();
    }
  }
  return summary;
}

Text process_statm(const Query& query) {
  const MemorySummary memory = summarize_memory(query);
  return fmt::format("{} {} 0 {} 0 {} 0\n", memory.mapped / kPageSize, memory.resident / kPageSize,
                     memory.code / kPageSize, (memory.data + memory.stack) / kPageSize);
}

Text process_maps(const Query& query) {
  std::string text;
  if (const AddressSpace* space = space_of(query)) {
    for (const auto& [end, mapping] : space->mappings()) {
      append_header(text, mapping, name_of(mapping));
    }
  }
  return text;
}

// The estimate is for the whole space, so it is shared out by size.
Text process_smaps(const Query& query) {
  std::string text;
  const AddressSpace* space = space_of(query);
  if (space == nullptr) return text;
  const auto pages_of = [](const Mapping& mapping) {
    return mapping.protection == PROT_NONE ? 0 : mapping.range.size() / kPageSize;
  };
  u64 pages_left = 0;
  for (const auto& [end, mapping] : space->mappings()) pages_left += pages_of(mapping);
  u64 resident_left = std::min(pages_left, space->resident_estimate_bytes() / kPageSize);

  for (const auto& [end, mapping] : space->mappings()) {
    const u64 pages = pages_of(mapping);
    const u64 resident =
        pages == 0 ? 0 : static_cast<unsigned __int128>(resident_left) * pages / pages_left;
    pages_left -= pages;
    resident_left -= resident;
    append_header(text, mapping, name_of(mapping));
    append(text, "Size:           {:8} kB\nKernelPageSize:        4 kB\n",
           mapping.range.size() / kKiB);
    text += "MMUPageSize:           4 kB\n";
    append_residency(text, resident * kPageSize);
    append_flags(text, mapping);
  }
  return text;
}

Text process_smaps_rollup(const Query& query) {
  const AddressSpace* space = space_of(query);
  if (space == nullptr || space->mappings().empty()) return Errno{ESRCH};
  const Range all{space->mappings().begin()->second.range.start, space->mappings().rbegin()->first};
  std::string text;
  append_header(text, {.range = all}, "[rollup]");
  append_residency(text, space->resident_estimate_bytes());
  return text;
}

Text process_cmdline(const Query& query) {
  const AddressSpace* space = space_of(query);
  if (space == nullptr) return std::string();
  std::string text = read_range(*space, space->image.arguments);
  if (text.empty() || text.back() == '\0') return text;
  // A program that set its title wrote over the last NUL, and maybe on into its environment.
  text += read_range(*space, space->image.environment);
  text.resize(std::min(text.size() - 1, text.find('\0')) + 1);
  return text;
}

Text process_environ(const Query& query) {
  const AddressSpace* space = space_of(query);
  return space != nullptr ? read_range(*space, space->image.environment) : std::string();
}

Text process_auxv(const Query& query) {
  const AddressSpace* space = space_of(query);
  if (space == nullptr) return std::string();
  const std::vector<u64>& words = space->image.aux_vector;
  return std::string(reinterpret_cast<const char*>(words.data()), words.size() * sizeof(u64));
}

Result<FilePtr> open_process_memory(const Query& query, const Path& path, int flags) {
  const Task* task = live_task(query);
  if (task == nullptr) return Errno{ESRCH};
  return std::make_shared<MemoryFile>(path, flags, task->shared_space);
}

}  // namespace norn::kernel::procfs
