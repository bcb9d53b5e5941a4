#include "machine/confinement.h"

#include <fcntl.h>
#include <seccomp.h>
#include <sys/syscall.h>

#include <cerrno>

#include "base/check.h"

namespace norn::machine {

void confine_worker() {
  // The calls that can write or send do so only to descriptors that the worker already has.
  constexpr int kAllowed[] = {SYS_futex,
                              SYS_rt_sigreturn,
                              SYS_mmap,
                              SYS_mprotect,
                              SYS_munmap,
                              SYS_mremap,
                              SYS_madvise,
                              SYS_brk,
                              SYS_read,
                              SYS_pread64,
                              SYS_write,
                              SYS_writev,
                              SYS_lseek,
                              SYS_fallocate,
                              SYS_close,
                              SYS_ioctl,
                              SYS_poll,
                              SYS_ppoll,
                              SYS_sendto,
                              SYS_recvfrom,
                              SYS_sendmsg,
                              SYS_recvmsg,
                              SYS_clone,
                              SYS_wait4,
                              SYS_prctl,
                              SYS_getpid,
                              SYS_getppid,
                              SYS_gettid,
                              SYS_userfaultfd,
                              SYS_arch_prctl,
                              SYS_clock_gettime,
                              SYS_newfstatat,
                              SYS_getrandom,
                              SYS_rt_sigaction,
                              SYS_rt_sigprocmask,
                              SYS_exit_group,
                              SYS_restart_syscall,
                              SYS_getrusage};
  constexpr scmp_arg_cmp kReadOnly{2, SCMP_CMP_MASKED_EQ, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY};

  scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
  NORN_CHECK(filter != nullptr);
  // Without this, some hosts turn off store forwarding past unknown addresses for the process.
  seccomp_attr_set(filter, SCMP_FLTATR_CTL_SSB, 1);
  seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2);
  for (const int call : kAllowed)
    NORN_CHECK(seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 0) == 0);
  NORN_CHECK(seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, SYS_openat, 1, &kReadOnly) == 0);
  if (const int result = seccomp_load(filter); result != 0) {
    errno = -result;
    fail_with_errno("cannot install the seccomp filter");
  }
  seccomp_release(filter);
}

}  // namespace norn::machine
