#include "kernel/task/identity.h"

#include <climits>

#include "kernel/syscalls/families.h"
#include "kernel/task/container.h"
#include "kernel/task/task.h"

namespace norn::kernel {
namespace {

using Ids = Credentials::Ids;

// User ids and group ids follow the same rules.
enum Kind : bool { kUser, kGroup };
constexpr u32 kKeep = ~u32{0};

template <Kind K>
Ids& ids_of(Task& task) {
  return K == kUser ? task.credentials.uid : task.credentials.gid;
}

template <Kind K>
bool may_set_any(const Task& task) {
  return task.credentials.can(K == kUser ? CAP_SETUID : CAP_SETGID);
}

template <Kind K>
void commit(Task& task, const Ids& ids) {
  const Ids before = std::exchange(ids_of<K>(task), ids);
  if (K == kUser) adjust_capabilities(task.credentials, before);
  if (before.effective != ids.effective || before.fs != ids.fs) {
    task.process().dumpable = false;
    task.process().parent_death_signal = 0;
  }
}

template <Kind K>
Result<u32> sys_getid(Task& task) {
  return ids_of<K>(task).real;
}

template <Kind K>
Result<u32> sys_geteid(Task& task) {
  return ids_of<K>(task).effective;
}

template <Kind K>
Status sys_getresid(Task& task, GuestPtr<u32> real, GuestPtr<u32> effective, GuestPtr<u32> saved) {
  TRY(task.memory().store(real, ids_of<K>(task).real));
  TRY(task.memory().store(effective, ids_of<K>(task).effective));
  return task.memory().store(saved, ids_of<K>(task).saved);
}

template <Kind K>
Status sys_setresid(Task& task, u32 real, u32 effective, u32 saved) {
  const Ids& old = ids_of<K>(task);
  for (const u32 id : {real, effective, saved}) {
    if (id != kKeep && !old.has(id) && !may_set_any<K>(task)) return Errno{EPERM};
  }
  if (effective == kKeep) effective = old.effective;
  commit<K>(task, {real == kKeep ? old.real : real, effective, saved == kKeep ? old.saved : saved,
                   effective});
  return {};
}

template <Kind K>
Status sys_setid(Task& task, u32 id) {
  if (id == kKeep) return Errno{EINVAL};
  if (may_set_any<K>(task)) return sys_setresid<K>(task, id, id, id);
  if (id != ids_of<K>(task).real && id != ids_of<K>(task).saved) return Errno{EPERM};
  return sys_setresid<K>(task, kKeep, id, kKeep);
}

template <Kind K>
Status sys_setreid(Task& task, u32 real, u32 effective) {
  const Ids& old = ids_of<K>(task);
  if (real != kKeep && real != old.real && real != old.effective && !may_set_any<K>(task)) {
    return Errno{EPERM};
  }
  const bool saves = real != kKeep || (effective != kKeep && effective != old.real);
  const u32 saved = effective == kKeep ? old.effective : effective;
  return sys_setresid<K>(task, real, effective, saves ? saved : kKeep);
}

template <Kind K>
Result<u32> sys_setfsid(Task& task, u32 id) {
  const Ids old = ids_of<K>(task);
  if (id != kKeep && (old.has(id) || may_set_any<K>(task))) {
    commit<K>(task, {old.real, old.effective, old.saved, id});
  }
  return old.fs;
}

Result<size_t> sys_getgroups(Task& task, int size, GuestPtr<Gid> out) {
  const std::vector<Gid>& groups = task.credentials.groups;
  if (size == 0) return groups.size();
  if (size < static_cast<int>(groups.size())) return Errno{EINVAL};
  TRY(task.memory().write(out.address, groups.data(), groups.size() * sizeof(Gid)));
  return groups.size();
}

Status sys_setgroups(Task& task, u32 size, GuestPtr<Gid> in) {
  if (!task.credentials.can(CAP_SETGID)) return Errno{EPERM};
  if (size > NGROUPS_MAX) return Errno{EINVAL};
  std::vector<Gid> groups(size);
  TRY(task.memory().read(in.address, groups.data(), size * sizeof(Gid)));
  std::ranges::sort(groups);
  task.credentials.groups = std::move(groups);
  return {};
}

using CapabilityHeader = __user_cap_header_struct;
using CapabilityWords = std::array<__user_cap_data_struct, 2>;

// How many bytes of CapabilityWords the header's version has.
Result<size_t> capability_bytes(Task& task, GuestPtr<CapabilityHeader> header) {
  const u32 version = TRY(task.memory().load(header.as<u32>()));
  if (version == _LINUX_CAPABILITY_VERSION_1) return sizeof(CapabilityWords) / 2;
  if (version == _LINUX_CAPABILITY_VERSION_2 || version == _LINUX_CAPABILITY_VERSION_3) {
    return sizeof(CapabilityWords);
  }
  TRY(task.memory().store(header.as<u32>(), _LINUX_CAPABILITY_VERSION_3));
  return Errno{EINVAL};
}

Status sys_capget(Task& task, GuestPtr<CapabilityHeader> header, GuestBytes out) {
  Result<size_t> size = capability_bytes(task, header);
  if (!out && !size.is(EFAULT)) return {};
  TRY(size);
  const Pid tid = TRY(task.memory().load(header)).pid;
  if (tid < 0) return Errno{EINVAL};
  const Credentials sets = tid == Container::kInitPid
                               ? make_credentials(0, 0, {})
                               : TRY(find_target_task(task, tid))->credentials;
  const auto half = [&](int shift) {
    return __user_cap_data_struct{static_cast<u32>(sets.effective >> shift),
                                  static_cast<u32>(sets.permitted >> shift),
                                  static_cast<u32>(sets.inheritable >> shift)};
  };
  const CapabilityWords words{half(0), half(32)};
  return task.memory().write(out.address, words.data(), size.value());
}

Status sys_capset(Task& task, GuestPtr<CapabilityHeader> header, GuestBytes in) {
  const size_t size = TRY(capability_bytes(task, header));
  const Pid tid = TRY(task.memory().load(header)).pid;
  if (tid != 0 && tid != task.tid) return Errno{EPERM};
  CapabilityWords words{};
  TRY(task.memory().read(in.address, words.data(), size));
  const auto join = [&](u32 __user_cap_data_struct::*set) {
    return (u64{words[1].*set} << 32 | words[0].*set) & kAllCapabilities;
  };
  const u64 effective = join(&__user_cap_data_struct::effective);
  const u64 permitted = join(&__user_cap_data_struct::permitted);
  const u64 inheritable = join(&__user_cap_data_struct::inheritable);
  Credentials& own = task.credentials;
  const u64 may_inherit =
      own.inheritable | (own.bounding & (own.can(CAP_SETPCAP) ? kAllCapabilities : own.permitted));
  if ((inheritable & ~may_inherit) != 0 || (permitted & ~own.permitted) != 0 ||
      (effective & ~permitted) != 0) {
    return Errno{EPERM};
  }
  own.effective = effective;
  own.permitted = permitted;
  own.inheritable = inheritable;
  own.ambient &= permitted & inheritable;
  return {};
}

constexpr std::array kCalls{
    row<sys_getid<kUser>>(SYS_getuid),
    row<sys_getid<kGroup>>(SYS_getgid),
    row<sys_geteid<kUser>>(SYS_geteuid),
    row<sys_geteid<kGroup>>(SYS_getegid),
    row<sys_getresid<kUser>>(SYS_getresuid),
    row<sys_getresid<kGroup>>(SYS_getresgid),
    row<sys_setresid<kUser>>(SYS_setresuid),
    row<sys_setresid<kGroup>>(SYS_setresgid),
    row<sys_setid<kUser>>(SYS_setuid),
    row<sys_setid<kGroup>>(SYS_setgid),
    row<sys_setreid<kUser>>(SYS_setreuid),
    row<sys_setreid<kGroup>>(SYS_setregid),
    row<sys_setfsid<kUser>>(SYS_setfsuid),
    row<sys_setfsid<kGroup>>(SYS_setfsgid),
    row<sys_getgroups>(SYS_getgroups),
    row<sys_setgroups>(SYS_setgroups),
    row<sys_capget>(SYS_capget),
    row<sys_capset>(SYS_capset),
};

}  // namespace

SyscallFamily identity_calls() { return kCalls; }

}  // namespace norn::kernel
