#include <fmt/core.h>
#include <linux/securebits.h>
#include <sys/prctl.h>

#include <array>
#include <cstring>

#include "kernel/syscalls/families.h"
#include "kernel/task/container.h"
#include "kernel/task/task_core.h"

namespace norn::kernel {
namespace {

using Name = std::array<char, 16>;

Result<long> set_name(Task& task, u64 address) {
  Name name{};
  const size_t got = task.memory().read_some(address, name.data(), name.size() - 1);
  if (got < name.size() - 1 && std::strlen(name.data()) == got) return Errno{EFAULT};
  task.name = name.data();
  return 0;
}

template <class T>
Result<long> report(Task& task, u64 address, T value) {
  TRY(task.memory().store(GuestPtr<T>{address}, value));
  return 0;
}

Result<long> set_flag(bool& flag, u64 value) {
  if (value > 1) return Errno{EINVAL};
  flag = value == 1;
  return 0;
}

Result<long> control_ambient(Credentials& own, u64 operation, u64 capability) {
  if (capability > kLastCapability) return Errno{EINVAL};
  const u64 bit = u64{1} << capability;
  switch (operation) {
    case PR_CAP_AMBIENT_IS_SET:
      return (own.ambient & bit) != 0;
    case PR_CAP_AMBIENT_RAISE:
      if ((own.permitted & own.inheritable & bit) == 0 ||
          (own.secure_bits & SECBIT_NO_CAP_AMBIENT_RAISE) != 0) {
        return Errno{EPERM};
      }
      own.ambient |= bit;
      return 0;
    case PR_CAP_AMBIENT_LOWER:
      own.ambient &= ~bit;
      return 0;
    case PR_CAP_AMBIENT_CLEAR_ALL:
      own.ambient = 0;
      return 0;
    default:
      return Errno{EINVAL};
  }
}

Result<long> set_secure_bits(Credentials& own, u64 bits) {
  const u32 locks = own.secure_bits & SECURE_ALL_LOCKS;
  if (((locks | locks >> 1) & (bits ^ own.secure_bits)) != 0 ||
      (bits & ~u64{SECURE_ALL_BITS | SECURE_ALL_LOCKS}) != 0) {
    return Errno{EPERM};
  }
  own.secure_bits = bits;
  return 0;
}

Result<long> control_privileges(Task& task, int option, u64 value, u64 second) {
  Credentials& own = task.credentials;
  switch (option) {
    case PR_GET_KEEPCAPS:
      return (own.secure_bits & SECBIT_KEEP_CAPS) != 0;
    case PR_SET_KEEPCAPS:
      if (value > 1) return Errno{EINVAL};
      return set_secure_bits(own, (own.secure_bits & ~SECBIT_KEEP_CAPS) | value * SECBIT_KEEP_CAPS);
    case PR_GET_SECUREBITS:
      return own.secure_bits;
    case PR_SET_SECUREBITS:
      return own.can(CAP_SETPCAP) ? set_secure_bits(own, value) : Errno{EPERM};
    case PR_CAPBSET_READ:
      if (value > kLastCapability) return Errno{EINVAL};
      return static_cast<long>(own.bounding >> value & 1);
    case PR_CAPBSET_DROP:
      if (!own.can(CAP_SETPCAP)) return Errno{EPERM};
      if (value > kLastCapability) return Errno{EINVAL};
      own.bounding &= ~(u64{1} << value);
      return 0;
    case PR_CAP_AMBIENT:
      return control_ambient(own, value, second);
    case PR_GET_NO_NEW_PRIVS:
      return own.no_new_privileges;
    case PR_SET_NO_NEW_PRIVS:
      return value == 1 ? set_flag(own.no_new_privileges, value) : Errno{EINVAL};
    case PR_GET_SECCOMP:
      return 0;
    // Debian's kernel answers so too: without Yama's restrictions, or names for anonymous memory.
    case PR_SET_PTRACER:
    case PR_SET_VMA:
      return Errno{EINVAL};
    default:
      return task.unsupported(fmt::format("prctl {}", option), EINVAL);
  }
}

Result<long> sys_prctl(Task& task, int option, u64 value, u64 second) {
  Process& process = task.process();
  switch (option) {
    case PR_SET_NAME:
      return set_name(task, value);
    case PR_GET_NAME: {
      Name name{};
      task.name.copy(name.data(), name.size() - 1);
      return report(task, value, name);
    }
    case PR_SET_PDEATHSIG:
      if (value > kSignalMax) return Errno{EINVAL};
      process.parent_death_signal = static_cast<int>(value);
      return 0;
    case PR_GET_PDEATHSIG:
      return report(task, value, process.parent_death_signal);
    case PR_SET_DUMPABLE:
      return set_flag(process.dumpable, value);
    case PR_GET_DUMPABLE:
      return process.dumpable;
    case PR_SET_CHILD_SUBREAPER:
      return set_flag(process.is_subreaper, value != 0 ? 1 : 0);
    case PR_GET_CHILD_SUBREAPER:
      return report<int>(task, value, process.is_subreaper ? 1 : 0);
    case PR_SET_THP_DISABLE:
      return set_flag(process.huge_pages_disabled, value != 0 ? 1 : 0);
    case PR_GET_THP_DISABLE:
      return process.huge_pages_disabled;
    case PR_SET_TIMERSLACK:
      task.hints.timer_slack_ns =
          value == 0 ? Task::SchedulingHints{}.timer_slack_ns : std::min<u64>(value, kNever);
      return 0;
    case PR_GET_TIMERSLACK:
      return static_cast<long>(task.hints.timer_slack_ns);
    case PR_GET_TID_ADDRESS:
      return report(task, value, task.core->clear_tid_at_exit.address);
    default:
      return control_privileges(task, option, value, second);
  }
}

constexpr std::array kCalls{
    row<sys_prctl>(SYS_prctl, "Names, death signals, reaping, dumping, slack and capabilities"),
};

}  // namespace

SyscallFamily prctl_calls() { return kCalls; }

}  // namespace norn::kernel
