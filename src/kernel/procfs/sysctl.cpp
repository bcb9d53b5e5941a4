// The kernel's settings. As in any container, they can be read and not changed.

#include "kernel/procfs/sysctl.h"

#include "base/hash.h"
#include "kernel/fs/fd_table.h"
#include "kernel/fs/inotify.h"
#include "kernel/fs/pty.h"
#include "kernel/fs/storage.h"
#include "kernel/ipc/message_queue.h"
#include "kernel/ipc/semaphore_set.h"
#include "kernel/ipc/shared_memory.h"
#include "kernel/kernel.h"
#include "kernel/net/options.h"
#include "kernel/procfs/reports.h"
#include "kernel/task/container.h"
#include "kernel/task/task.h"
#include "machine/machine.h"

namespace norn::kernel::procfs {
namespace {

// Of version 4.
std::string format_uuid(u64 high, u64 low) {
  return fmt::format("{:08x}-{:04x}-4{:03x}-{:04x}-{:012x}\n", high >> 32, high >> 16 & 0xffff,
                     high & 0xfff, (low >> 48 & 0x3fff) | 0x8000, low & 0xffff'ffff'ffff);
}

Text random_uuid(const Query& query) {
  u64 words[2];
  query.reader.fill_random(words, sizeof words);
  return format_uuid(words[0], words[1]);
}

// Containers stand for separate machines, so each has its own.
Text boot_id(const Query& query) {
  return format_uuid(hash64(query.container.name, 1), hash64(query.container.name, 2));
}

Text hostname(const Query& query) { return query.container.hostname + '\n'; }
Text domain_name(const Query& query) { return query.container.domain_name + '\n'; }
Text release(const Query& /*query*/) { return fmt::format("{}\n", kRelease); }
Text version(const Query& /*query*/) { return fmt::format("{}\n", kVersion); }

Text semaphore_limits(const Query& /*query*/) {
  return fmt::format("{}\t{}\t{}\t{}\n", SemaphoreSet::kSizeMax,
                     SemaphoreSet::kSizeMax * SemaphoreSet::kCountMax, SemaphoreSet::kOperationsMax,
                     SemaphoreSet::kCountMax);
}

Text open_files(const Query& query) {
  return fmt::format("{}\t0\t{}\n", query.kernel().storage->open_files, Storage::kOpenFilesMax);
}

constexpr Node kInotify[] = {
    file("max_queued_events", constant<kInotifyEventsMax>),
    file("max_user_instances", constant<FdTable::kDescriptorsMax>),
    file("max_user_watches", constant<kInotifyWatchesMax>),
};

constexpr Node kFs[] = {
    file("dir-notify-enable", "1\n"),   file("file-max", constant<Storage::kOpenFilesMax>),
    file("file-nr", open_files),        directory("inotify", kInotify),
    file("leases-enable", "0\n"),       file("nr_open", constant<FdTable::kDescriptorsMax>),
    file("overflowgid", "65534\n"),     file("overflowuid", "65534\n"),
    file("pipe-max-size", "1048576\n"), file("protected_fifos", "0\n"),
    file("protected_hardlinks", "0\n"), file("protected_regular", "0\n"),
    file("protected_symlinks", "0\n"),  file("suid_dumpable", "0\n"),
};

constexpr Node kRandom[] = {
    file("boot_id", boot_id),
    file("entropy_avail", "256\n"),
    file("poolsize", "256\n"),
    file("uuid", random_uuid),
};

constexpr Node kPty[] = {file("max", constant<PtyTable::kPtysMax>)};

constexpr Node kKernel[] = {
    file("cap_last_cap", constant<kLastCapability>),
    file("core_pattern", "core\n"),
    file("core_uses_pid", "0\n"),
    file("domainname", domain_name),
    file("hostname", hostname),
    file("msgmax", constant<MessageQueue::kMessageBytesMax>),
    file("msgmnb", constant<MessageQueue::kDefaultCapacityBytes>),
    file("msgmni", constant<MessageQueue::kCountMax>),
    file("ngroups_max", "65536\n"),
    file("osrelease", release),
    file("ostype", "Linux\n"),
    file("overflowgid", "65534\n"),
    file("overflowuid", "65534\n"),
    file("pid_max", constant<Container::kPidMax>),
    directory("pty", kPty),
    directory("random", kRandom),
    file("randomize_va_space", "0\n"),
    file("sem", semaphore_limits),
    file("shmall", "18446744073692774399\n"),
    file("shmmax", "18446744073692774399\n"),
    file("shmmni", constant<SharedSegment::kCountMax>),
    file("tainted", "0\n"),
    file("threads-max", constant<Kernel::kTasksMax>),
    file("version", version),
};

constexpr Node kNetCore[] = {
    file("rmem_default", constant<SocketOptions::kDefaultBufferBytes>),
    file("rmem_max", constant<SocketOptions::kDefaultBufferBytes>),
    file("somaxconn", constant<SocketOptions::kBacklogMax>),
    file("wmem_default", constant<SocketOptions::kDefaultBufferBytes>),
    file("wmem_max", constant<SocketOptions::kDefaultBufferBytes>),
};

constexpr Node kIpv4[] = {
    file("ip_forward", "0\n"),
    file("ip_local_port_range", "32768\t60999\n"),
    file("ip_unprivileged_port_start", "0\n"),
    file("tcp_fastopen", "0\n"),
    file("tcp_fin_timeout", "60\n"),
    file("tcp_keepalive_intvl", "75\n"),
    file("tcp_keepalive_probes", "9\n"),
    file("tcp_keepalive_time", "7200\n"),
    file("tcp_rmem", "4096\t131072\t6291456\n"),
    file("tcp_syn_retries", "6\n"),
    file("tcp_wmem", "4096\t16384\t4194304\n"),
};

constexpr Node kIpv6[] = {file("bindv6only", "0\n")};

constexpr Node kNet[] = {
    directory("core", kNetCore),
    directory("ipv4", kIpv4),
    directory("ipv6", kIpv6),
};

constexpr Node kVm[] = {
    file("max_map_count", "65530\n"),
    file("min_free_kbytes", "65536\n"),
    file("mmap_min_addr", constant<machine::kUserAddresses.start>),
    file("nr_hugepages", "0\n"),
    file("overcommit_memory", "0\n"),
    file("overcommit_ratio", "50\n"),
    file("swappiness", "60\n"),
    file("zone_reclaim_mode", "0\n"),
};

}  // namespace

constexpr Node kSysctls[] = {
    directory("fs", kFs),
    directory("kernel", kKernel),
    directory("net", kNet),
    directory("vm", kVm),
};

}  // namespace norn::kernel::procfs
