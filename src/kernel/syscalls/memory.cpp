#include <fmt/core.h>
#include <linux/membarrier.h>
#include <sys/mman.h>

#include <algorithm>

#include "kernel/fs/fd_table.h"
#include "kernel/kernel.h"
#include "kernel/mm/address_space.h"
#include "kernel/syscalls/families.h"
#include "kernel/task/container.h"
#include "kernel/task/task.h"
#include "kernel/task/trace.h"

namespace norn::kernel {
namespace {

using machine::kUserAddresses;
using Placement = AddressSpace::Placement;

// A mapped file takes its whole size, holes included, of the machine's own addresses.
constexpr u64 kMappedFileBytesMax = 64 * kGiB;
constexpr int kAnyAccess = PROT_READ | PROT_WRITE | PROT_EXEC;

// `overflow` is the error for a range that runs past the last address.
Result<Range> page_range(u64 address, u64 size, int overflow) {
  if (address % kPageSize != 0) return Errno{EINVAL};
  if (size > kUserAddresses.end || address > kUserAddresses.end - page_up(size)) {
    return Errno{overflow};
  }
  return Range{address, address + page_up(size)};
}

Status check_limits(Task& task, u64 growth, bool is_data) {
  const AddressSpace& space = task.space();
  const Process& process = task.process();
  const u64 stack = is_data ? std::min(process.limit(RLIMIT_STACK), space.data_bytes()) : 0;
  if (space.mapped_bytes() + growth > process.limit(RLIMIT_AS) ||
      (is_data && space.data_bytes() - stack + growth > process.limit(RLIMIT_DATA))) {
    return Errno{ENOMEM};
  }
  return {};
}

Result<Backing> file_backing(Task& task, Fd fd, bool shared, int protection) {
  const FilePtr file = TRY(task.files().find(fd));
  if (!file->readable() || (shared && (protection & PROT_WRITE) != 0 && !file->writable())) {
    return Errno{EACCES};
  }
  Backing backing = TRY(file->backing(task, shared, protection));
  backing.may_write &= file->writable();
  return backing;
}

// Gives a mapping its backing. A shared one that has no blob from a file gets a new one.
Status attach_backing(Task& task, Mapping& mapping, int flags, Fd fd, u64 offset) {
  const bool anonymous = (flags & MAP_ANONYMOUS) != 0;
  if (anonymous && !mapping.shared) return {};
  const u64 size = mapping.range.size();
  Backing backing =
      anonymous ? Backing{} : TRY(file_backing(task, fd, mapping.shared, mapping.protection));
  if (backing.blob != nullptr) {
    if (offset > INT64_MAX - size) return Errno{EOVERFLOW};
    if (backing.blob->size() > kMappedFileBytesMax)
      return task.unsupported("mapping a file larger than 64 GiB", ENOMEM);
    mapping.offset = offset;
  } else if (mapping.shared) {
    if (size > task.kernel().hardware.memory_bytes) return Errno{ENOMEM};
    backing.blob = std::make_shared<Blob>(task.kernel().machine, size);
    backing.name = "/dev/zero (deleted)";
    backing.device = 1;
    backing.inode = task.kernel().allocate_inode_number();
  }
  mapping.backing = std::make_shared<Backing>(std::move(backing));
  return {};
}

Placement placement_of(int flags) {
  if ((flags & MAP_FIXED_NOREPLACE) != 0) return Placement::kNoReplace;
  if ((flags & MAP_FIXED) != 0) return Placement::kReplace;
  return (flags & MAP_32BIT) != 0 ? Placement::kLow2GiB : Placement::kHint;
}

Result<u64> sys_mmap(Task& task, u64 address, u64 size, int protection, int flags, Fd fd,
                     u64 offset) {
  const int type = flags & MAP_TYPE;
  const bool anonymous = (flags & MAP_ANONYMOUS) != 0;
  const Placement placement = placement_of(flags);
  const bool fixed = placement == Placement::kReplace || placement == Placement::kNoReplace;
  if (offset % kPageSize != 0) return Errno{EINVAL};
  if (!anonymous) TRY(task.files().find(fd));
  // The machine has no huge pages reserved, as most have not.
  if ((flags & MAP_HUGETLB) != 0) return Errno{anonymous ? ENOMEM : EINVAL};
  if (size == 0 || (fixed && address % kPageSize != 0)) return Errno{EINVAL};
  if (size > kUserAddresses.end) return Errno{ENOMEM};
  if (type != MAP_PRIVATE && type != MAP_SHARED && (type != MAP_SHARED_VALIDATE || anonymous)) {
    return Errno{EINVAL};
  }
  if (type == MAP_SHARED_VALIDATE && (flags & MAP_SYNC) != 0) return Errno{EOPNOTSUPP};

  const bool reserved = (flags & (MAP_NORESERVE | MAP_STACK)) == 0;
  Mapping mapping{.range = {page_down(address), page_down(address) + page_up(size)},
                  .protection = protection & kAnyAccess,
                  .shared = type != MAP_PRIVATE,
                  .flags = static_cast<u8>(reserved ? 0 : Mapping::kNoReserve)};
  if (placement != Placement::kReplace || !task.space().is_mapped(mapping.range)) {
    TRY(check_limits(task, page_up(size), !mapping.shared && (protection & PROT_WRITE) != 0));
  }
  TRY(attach_backing(task, mapping, flags, fd, offset));
  return task.space().map(std::move(mapping), placement);
}

Status sys_munmap(Task& task, u64 address, u64 size) {
  if (size == 0) return Errno{EINVAL};
  task.space().unmap(TRY(page_range(address, size, EINVAL)));
  return {};
}

Status sys_mprotect(Task& task, u64 address, u64 size, int protection) {
  constexpr int kAtomicAccess = 8;
  Range range = TRY(page_range(address, size, ENOMEM));
  if ((protection & ~(kAnyAccess | kAtomicAccess | PROT_GROWSDOWN)) != 0) return Errno{EINVAL};
  if ((protection & PROT_GROWSDOWN) != 0 && !range.empty()) {
    const Mapping* stack = task.space().find(address);
    if (stack == nullptr) return Errno{ENOMEM};
    if ((stack->flags & Mapping::kStack) == 0) return Errno{EINVAL};
    range.start = stack->range.start;
  }
  return task.space().protect(range, protection & kAnyAccess);
}

// The simulated processor has no protection keys, so these answer as Linux does on such a one.
Status sys_pkey_mprotect(Task& task, u64 address, u64 size, int protection, int key) {
  return key == -1 ? sys_mprotect(task, address, size, protection) : Errno{EINVAL};
}
Status sys_pkey_alloc(Task& /*task*/, u64 flags, u64 rights) {
  return Errno{flags != 0 || rights > (PKEY_DISABLE_ACCESS | PKEY_DISABLE_WRITE) ? EINVAL : ENOSPC};
}
Status sys_pkey_free(Task& /*task*/, int /*key*/) { return Errno{EINVAL}; }

Result<u64> sys_mremap(Task& task, u64 address, u64 old_size, u64 new_size, int flags, u64 target) {
  const Range old = TRY(page_range(address, old_size, EINVAL));
  const bool must_move = (flags & (MREMAP_FIXED | MREMAP_DONTUNMAP)) != 0;
  if ((flags & ~(MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP)) != 0 || new_size == 0 ||
      new_size > kUserAddresses.end || (must_move && (flags & MREMAP_MAYMOVE) == 0) ||
      ((flags & MREMAP_DONTUNMAP) != 0 && old_size != new_size)) {
    return Errno{EINVAL};
  }
  if ((flags & MREMAP_FIXED) != 0 && TRY(page_range(target, new_size, EINVAL)).overlaps(old)) {
    return Errno{EINVAL};
  }
  if (new_size > old.size()) TRY(check_limits(task, page_up(new_size) - old.size(), false));
  return task.space().remap(old, page_up(new_size), flags, target);
}

Result<u64> sys_brk(Task& task, u64 wanted) {
  AddressSpace& space = task.space();
  Range& heap = space.image.heap;
  if (wanted < heap.start || wanted > kUserAddresses.end) return heap.end;
  const Range growth{page_up(heap.end), page_up(wanted)};
  if (growth.empty()) {
    space.unmap({growth.end, growth.start});
  } else if (!check_limits(task, growth.size(), true).ok() ||
             !space.is_free({growth.start, growth.end + kPageSize}) ||
             !space
                  .map({growth, PROT_READ | PROT_WRITE, false, Mapping::kHeap},
                       Placement::kNoReplace)
                  .ok()) {
    return heap.end;
  }
  return heap.end = wanted;
}

Status require_mapped(Task& task, Range range) {
  return task.space().is_mapped(range) ? Status{} : Errno{ENOMEM};
}

Status remove_shared_pages(Task& task, Range range) {
  while (!range.empty()) {
    const Mapping* mapping = task.space().find(range.start);
    if (mapping == nullptr) return Errno{ENOMEM};
    if (mapping->backing == nullptr) return Errno{EINVAL};
    if (!mapping->shared || !mapping->backing->may_write) return Errno{EACCES};
    const Range part = range.intersect(mapping->range);
    const u64 offset = mapping->offset + part.start - mapping->range.start;
    mapping->backing->blob->zero({offset, offset + part.size()});
    range.start = part.end;
  }
  return {};
}

Status sys_madvise(Task& task, u64 address, u64 size, int advice) {
  const Range range = TRY(page_range(address, size, size > INT64_MAX ? EINVAL : ENOMEM));
  AddressSpace& space = task.space();
  switch (advice) {
    case MADV_DONTNEED:
    case MADV_DONTNEED_LOCKED:
      return space.discard(range);
    case MADV_REMOVE:
      return remove_shared_pages(task, range);
    case MADV_DONTFORK:
      return space.change_flags(range, Mapping::kDontFork, 0);
    case MADV_DOFORK:
      return space.change_flags(range, 0, Mapping::kDontFork);
    case MADV_WIPEONFORK:
      return space.change_flags(range, Mapping::kWipeOnFork, 0);
    case MADV_KEEPONFORK:
      return space.change_flags(range, 0, Mapping::kWipeOnFork);
    case MADV_FREE: {
      // Linux may free these at any time until they are written again, and that includes at once.
      const Mapping* mapping = space.find(address);
      return mapping != nullptr && mapping->backing != nullptr ? Errno{EINVAL}
                                                               : space.discard(range);
    }
    // Hints that change nothing that a program can see.
    case MADV_NORMAL:
    case MADV_RANDOM:
    case MADV_SEQUENTIAL:
    case MADV_WILLNEED:
    case MADV_MERGEABLE:
    case MADV_UNMERGEABLE:
    case MADV_HUGEPAGE:
    case MADV_NOHUGEPAGE:
    case MADV_DONTDUMP:
    case MADV_DODUMP:
    case MADV_COLD:
    case MADV_PAGEOUT:
    case MADV_POPULATE_READ:
    case MADV_POPULATE_WRITE:
      return require_mapped(task, range);
    default:
      return Errno{EINVAL};
  }
}

// Mappings and files share their pages, so there is nothing to write back.
Status sys_msync(Task& task, u64 address, u64 size, int flags) {
  constexpr int kBothWays = MS_ASYNC | MS_SYNC;
  if ((flags & ~(kBothWays | MS_INVALIDATE)) != 0 || (flags & kBothWays) == kBothWays) {
    return Errno{EINVAL};
  }
  return require_mapped(task, TRY(page_range(address, size, ENOMEM)));
}

// The machine has no swap, so every mapped page counts as resident and as locked.
Status sys_mincore(Task& task, u64 address, u64 size, GuestBytes out) {
  const Range range = TRY(page_range(address, size, ENOMEM));
  TRY(require_mapped(task, range));
  std::array<u8, kPageSize> resident;
  resident.fill(1);
  for (u64 done = 0, pages = range.size() / kPageSize; done < pages; done += resident.size()) {
    TRY(task.memory().write(out.address + done, resident.data(),
                            std::min(resident.size(), pages - done)));
  }
  return {};
}

Status check_may_lock(Task& task, u64 size) {
  const u64 limit = task.process().limit(RLIMIT_MEMLOCK);
  if (task.credentials.can(CAP_IPC_LOCK) || (limit > 0 && size <= limit)) return {};
  return Errno{limit == 0 ? EPERM : ENOMEM};
}

Status sys_munlock(Task& task, u64 address, u64 size) {
  if (size > kUserAddresses.end) return Errno{ENOMEM};
  return require_mapped(task,
                        TRY(page_range(page_down(address), size + address % kPageSize, ENOMEM)));
}

Status sys_mlock2(Task& task, u64 address, u64 size, int flags) {
  if ((flags & ~MLOCK_ONFAULT) != 0) return Errno{EINVAL};
  TRY(check_may_lock(task, size));
  return sys_munlock(task, address, size);
}

Status sys_mlock(Task& task, u64 address, u64 size) { return sys_mlock2(task, address, size, 0); }

Status sys_mlockall(Task& task, int flags) {
  if ((flags & (MCL_CURRENT | MCL_FUTURE)) == 0 ||
      (flags & ~(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT)) != 0) {
    return Errno{EINVAL};
  }
  return check_may_lock(task, (flags & MCL_CURRENT) != 0 ? task.space().mapped_bytes() : 0);
}

Status sys_munlockall(Task& /*task*/) { return {}; }

// Memory is sequentially consistent, so every barrier has already happened.
Result<int> sys_membarrier(Task& task, int command, u32 flags) {
  constexpr int kNeedRegistration = MEMBARRIER_CMD_PRIVATE_EXPEDITED |
                                    MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE |
                                    MEMBARRIER_CMD_PRIVATE_EXPEDITED_RSEQ;
  constexpr int kCommands = (MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_RSEQ << 1) - 1;
  if (flags != 0 && command != MEMBARRIER_CMD_PRIVATE_EXPEDITED_RSEQ) return Errno{EINVAL};
  if (command == MEMBARRIER_CMD_QUERY) return kCommands;
  if ((command & ~kCommands) != 0 || (command & (command - 1)) != 0) return Errno{EINVAL};
  // Each command's registration is the next bit up.
  u32& seen = task.process().membarrier_registrations;
  if ((command & kNeedRegistration) != 0 && (seen & command << 1) == 0) return Errno{EPERM};
  seen |= command;
  return 0;
}

// The machine has one memory node, and Linux built for such a machine has no policy calls.
Status sys_no_numa(Task& /*task*/) { return Errno{ENOSYS}; }

template <bool Writing>
Result<size_t> sys_process_vm(Task& task, Pid pid, GuestPtr<iovec> local_parts, u64 local_count,
                              GuestPtr<iovec> remote_parts, u64 remote_count, u64 flags) {
  if (flags != 0) return Errno{EINVAL};
  IoBuffer local = TRY(IoBuffer::of(task.memory(), local_parts, local_count));
  IoBuffer remote = TRY(IoBuffer::of(task.memory(), remote_parts, remote_count));
  const Task* target = task.container().find_task(pid);
  if (target == nullptr || target->shared_space == nullptr) return Errno{ESRCH};
  if (!may_inspect(task, *target)) return Errno{EPERM};
  remote.rebind(target->memory());

  IoBuffer& from = Writing ? local : remote;
  IoBuffer& to = Writing ? remote : local;
  std::array<u8, 4 * kPageSize> piece;
  size_t total = 0;
  while (from.remaining() > 0 && to.remaining() > 0) {
    Result<size_t> moved =
        from.take(std::span(piece).first(std::min(piece.size(), to.remaining())));
    if (moved.ok()) moved = to.put(std::span(piece).first(moved.value()));
    if (!moved.ok()) return total > 0 ? total : moved;
    total += moved.value();
  }
  return total;
}

constexpr const char* kNoNuma = "ENOSYS, as on a kernel without NUMA";
constexpr std::array kCalls{
    row<sys_mmap>(
        SYS_mmap,
        "Files up to 64 GiB; nothing fixed in norn's window; MAP_GROWSDOWN does not grow"),
    row<sys_munmap>(SYS_munmap),
    row<sys_mprotect>(SYS_mprotect),
    row<sys_pkey_mprotect>(SYS_pkey_mprotect),
    row<sys_pkey_alloc>(SYS_pkey_alloc, "The processor has no protection keys"),
    row<sys_pkey_free>(SYS_pkey_free),
    row<sys_mremap>(SYS_mremap),
    row<sys_brk>(SYS_brk),
    row<sys_madvise>(SYS_madvise),
    row<sys_msync>(SYS_msync),
    row<sys_mincore>(SYS_mincore, "Every mapped page is resident"),
    row<sys_mlock>(SYS_mlock, "The limit applies to each call, not to their sum"),
    row<sys_mlock2>(SYS_mlock2, "As mlock"),
    row<sys_munlock>(SYS_munlock),
    row<sys_mlockall>(SYS_mlockall),
    row<sys_munlockall>(SYS_munlockall),
    row<sys_membarrier>(SYS_membarrier),
    row<sys_no_numa>(SYS_get_mempolicy, kNoNuma),
    row<sys_no_numa>(SYS_set_mempolicy, kNoNuma),
    row<sys_no_numa>(SYS_mbind, kNoNuma),
    row<sys_no_numa>(SYS_move_pages, kNoNuma),
    row<sys_no_numa>(SYS_migrate_pages, kNoNuma),
    row<sys_process_vm<false>>(SYS_process_vm_readv),
    row<sys_process_vm<true>>(SYS_process_vm_writev),
};

}  // namespace

SyscallFamily memory_calls() { return kCalls; }

}  // namespace norn::kernel
