#include <sys/random.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "kernel/fs/devices.h"
#include "kernel/fs/io_buffer.h"
#include "kernel/kernel.h"
#include "kernel/mm/out_of_memory.h"
#include "kernel/syscalls/dispatch.h"
#include "kernel/syscalls/families.h"
#include "kernel/task/container.h"
#include "kernel/task/task.h"
#include "kernel/time/process_timers.h"

namespace norn::kernel {
namespace {

Status sys_uname(Task& task, GuestPtr<utsname> out) {
  utsname names{};
  const auto set = [](auto& field, std::string_view text) { text.copy(field, sizeof field - 1); };
  set(names.sysname, "Linux");
  set(names.nodename, task.container().hostname);
  set(names.release, kRelease);
  set(names.version, kVersion);
  set(names.machine, "x86_64");
  set(names.domainname, task.container().domain_name);
  return task.memory().store(out, names);
}

template <std::string Container::*Name>
Status sys_set_name(Task& task, GuestBytes text, u32 size) {
  if (!task.credentials.can(CAP_SYS_ADMIN)) return Errno{EPERM};
  if (size >= sizeof(utsname::nodename)) return Errno{EINVAL};
  std::string name(size, '\0');
  TRY(task.memory().read(text.address, name.data(), size));
  task.container().*Name = name;
  return {};
}

Status sys_sysinfo(Task& task, GuestPtr<struct sysinfo> out) {
  struct sysinfo info {};
  info.uptime = task.clock().monotonic() / kSecond;
  info.totalram = task.kernel().hardware.memory_bytes;
  info.freeram = info.totalram - used_memory_bytes(task.kernel());
  info.procs = task.container().tasks.size();
  info.mem_unit = 1;
  return task.memory().write(out.address, &info, sizeof info);
}

Result<size_t> sys_getrandom(Task& task, GuestBytes out, size_t size, u32 flags) {
  constexpr u32 kExclusive = GRND_RANDOM | GRND_INSECURE;
  if ((flags & ~(GRND_NONBLOCK | kExclusive)) != 0 || (flags & kExclusive) == kExclusive) {
    return Errno{EINVAL};
  }
  IoBuffer buffer = TRY(IoBuffer::of(task.memory(), out, size));
  return fill_buffer(task, buffer, true);
}

Status sys_prlimit64(Task& task, Pid pid, u32 resource, GuestPtr<rlimit> in, GuestPtr<rlimit> out) {
  constexpr u64 kDescriptorsMax = kMiB;  // Linux's default fs.nr_open.
  const rlimit wanted = in ? TRY(task.memory().load(in)) : rlimit{};
  Process& process = *TRY(find_target_process(task, pid));
  const bool privileged = task.credentials.can(CAP_SYS_RESOURCE);
  if (&process != &task.process() && !privileged &&
      process.credentials().uid.real != task.credentials.uid.real) {
    return Errno{EPERM};
  }
  if (resource >= process.limits.size()) return Errno{EINVAL};
  const rlimit old = process.limits[resource];
  if (in) {
    if (wanted.rlim_cur > wanted.rlim_max) return Errno{EINVAL};
    if ((wanted.rlim_max > old.rlim_max && !privileged) ||
        (resource == RLIMIT_NOFILE && wanted.rlim_max > kDescriptorsMax)) {
      return Errno{EPERM};
    }
    process.limits[resource] = wanted;
    if (resource == RLIMIT_CPU && !process.is_zombie()) process.timers->apply_cpu_limit();
  }
  return task.memory().store_unless_null(out, old);
}

Status sys_getrlimit(Task& task, u32 resource, GuestPtr<rlimit> out) {
  return out ? sys_prlimit64(task, 0, resource, {}, out) : Errno{EFAULT};
}

Status sys_setrlimit(Task& task, u32 resource, GuestPtr<rlimit> in) {
  return in ? sys_prlimit64(task, 0, resource, in, {}) : Errno{EFAULT};
}

Result<u32> sys_personality(Task& task, u32 wanted) {
  u32& personality = task.process().personality;
  return wanted == ~u32{0} ? personality : std::exchange(personality, wanted);
}

// Linux refuses these to whoever lacks the capability. For whoever has it, the refusal is a gap.
template <int Capability>
Status sys_administer(Task& task) {
  if (!task.credentials.can(Capability)) return Errno{EPERM};
  return task.unsupported(syscall_name(task.current_call), EPERM);
}

constexpr const char* kRefused = "Always EPERM";

// PAM asks for a keyring at each login, and goes on without one.
Status sys_no_keyrings(Task& /*task*/) { return Errno{ENOSYS}; }

constexpr const char* kNoKeyrings = "ENOSYS, as on a kernel without keyrings";

constexpr std::array kCalls{
    row<sys_administer<CAP_SYS_BOOT>>(SYS_reboot, kRefused),
    row<sys_administer<CAP_SYS_BOOT>>(SYS_kexec_load, kRefused),
    row<sys_administer<CAP_SYS_BOOT>>(SYS_kexec_file_load, kRefused),
    row<sys_administer<CAP_SYS_MODULE>>(SYS_init_module, kRefused),
    row<sys_administer<CAP_SYS_MODULE>>(SYS_finit_module, kRefused),
    row<sys_administer<CAP_SYS_MODULE>>(SYS_delete_module, kRefused),
    row<sys_administer<CAP_SYS_ADMIN>>(SYS_swapon, kRefused),
    row<sys_administer<CAP_SYS_ADMIN>>(SYS_swapoff, kRefused),
    row<sys_administer<CAP_SYS_RAWIO>>(SYS_iopl, kRefused),
    row<sys_administer<CAP_SYS_RAWIO>>(SYS_ioperm, kRefused),
    row<sys_administer<CAP_SYS_PACCT>>(SYS_acct, kRefused),
    row<sys_administer<CAP_SYS_TTY_CONFIG>>(SYS_vhangup, kRefused),
    row<sys_administer<CAP_SYSLOG>>(SYS_syslog, kRefused),
    row<sys_uname>(SYS_uname),
    row<sys_set_name<&Container::hostname>>(SYS_sethostname),
    row<sys_set_name<&Container::domain_name>>(SYS_setdomainname),
    row<sys_sysinfo>(SYS_sysinfo),
    row<sys_getrandom>(SYS_getrandom),
    row<sys_prlimit64>(SYS_prlimit64),
    row<sys_getrlimit>(SYS_getrlimit),
    row<sys_setrlimit>(SYS_setrlimit),
    row<sys_personality>(SYS_personality, "Kept, with no effect: addresses are never random"),
    row<sys_no_keyrings>(SYS_add_key, kNoKeyrings),
    row<sys_no_keyrings>(SYS_request_key, kNoKeyrings),
    row<sys_no_keyrings>(SYS_keyctl, kNoKeyrings),
};

}  // namespace

SyscallFamily system_calls() { return kCalls; }

}  // namespace norn::kernel
