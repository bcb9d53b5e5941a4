#include "runner/site_profiler.h"

#include <sys/mman.h>

#include <algorithm>

#include "kernel/kernel.h"
#include "kernel/mm/address_space.h"
#include "kernel/task/task.h"

namespace norn::runner {
namespace {

// About 80 MiB. Memory first touched after that goes unwatched.
constexpr size_t kCellsMax = 1 << 20;
constexpr u64 kCellBytes = 8;
constexpr u64 kSyscallInstructionBytes = 2;

}  // namespace

u32 SiteProfiler::arrive(kernel::Task& task, u64 pc) {
  const kernel::AddressSpace& space = task.space();
  const auto [known, is_new] = by_address_.try_emplace(mix(space.likeness(), pc));
  if (is_new) {
    const Location location = task.kernel().machine.location_of(space.id(), pc);
    known->second =
        by_location_.try_emplace(mix(location.content, location.offset), entries_.size())
            .first->second;
    if (known->second == entries_.size())
      entries_.push_back({{location, task.kernel().instructions}});
  }
  ++entries_[known->second].site.arrivals;
  return known->second;
}

void SiteProfiler::on_accesses(kernel::Task& task, std::span<const translator::Access> accesses) {
  const kernel::Mapping* mapping = nullptr;
  for (const translator::Access& access : accesses) {
    if (mapping == nullptr || !mapping->range.contains(access.address)) {
      mapping = task.space().find(access.address);
    }
    if (mapping == nullptr || (!mapping->shared && (mapping->protection & PROT_WRITE) == 0))
      continue;
    const u32 index = arrive(task, access.pc);
    Site& site = entries_[index].site;
    site.is_atomic = access.atomic;
    site.is_splittable = access.reads && access.writes && !access.atomic;

    // Shared memory is named by its blob, so that processes meet in it wherever they map it.
    const u64 key =
        mapping->shared
            ? mix(~static_cast<u64>(mapping->backing->blob->id()),
                  (access.address - mapping->range.start + mapping->offset) / kCellBytes)
            : mix(task.space().serial(), access.address / kCellBytes);
    if (cells_.size() >= kCellsMax && !cells_.contains(key)) continue;
    Cell& cell = cells_[key];
    if (cell.last_task != 0 && cell.last_task != task.serial) ++cell.handovers;
    cell.last_task = task.serial;
    cell.written |= access.writes;
    const auto seen = std::span(cell.sites).first(cell.site_count);
    if (seen.size() < cell.sites.size() && std::ranges::find(seen, index) == seen.end()) {
      cell.sites[cell.site_count++] = index;
    }
  }
}

void SiteProfiler::on_call(kernel::Task& task) {
  Entry& entry = entries_[arrive(task, task.cpu.rip - kSyscallInstructionBytes)];
  if (!entry.site.is_call) entry.site.first_reached -= 1;  // The call has been counted.
  entry.site.is_call = true;
  if (std::exchange(entry.last_task, task.serial) != task.serial) ++entry.site.rivals;
}

std::vector<Site> SiteProfiler::sites() const {
  std::vector<Site> sites;
  sites.reserve(entries_.size());
  for (const Entry& entry : entries_) sites.push_back(entry.site);
  for (const auto& [key, cell] : cells_) {
    if (!cell.written || cell.handovers == 0) continue;
    for (const u32 index : std::span(cell.sites).first(cell.site_count)) {
      sites[index].rivals = std::max(sites[index].rivals, cell.handovers + 1);
    }
  }
  std::erase_if(sites, [](const Site& site) { return site.rivals == 0; });
  return sites;
}

void SiteProfiler::clear() {
  if (!entries_.empty()) *this = {};
}

}  // namespace norn::runner
