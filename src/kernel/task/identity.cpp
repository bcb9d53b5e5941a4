#include "kernel/task/identity.h"

#include <linux/securebits.h>

namespace norn::kernel {
namespace {

constexpr u64 bit(int capability) { return u64{1} << capability; }
constexpr u64 kFileCapabilities = bit(CAP_CHOWN) | bit(CAP_MKNOD) | bit(CAP_DAC_OVERRIDE) |
                                  bit(CAP_DAC_READ_SEARCH) | bit(CAP_FOWNER) | bit(CAP_FSETID) |
                                  bit(CAP_MAC_OVERRIDE) | bit(CAP_LINUX_IMMUTABLE);

}  // namespace

Credentials make_credentials(Uid uid, Gid gid, std::vector<Gid> groups) {
  const u64 capabilities = uid == 0 ? kAllCapabilities : 0;
  return {
      {uid, uid, uid, uid}, {gid, gid, gid, gid}, std::move(groups), capabilities, capabilities};
}

Credentials credentials_after_exec(Credentials credentials, const struct stat& program) {
  Credentials::Ids& uid = credentials.uid;
  Credentials::Ids& gid = credentials.gid;
  if (!credentials.no_new_privileges) {
    constexpr mode_t kSetsGroup = S_ISGID | S_IXGRP;
    if ((program.st_mode & S_ISUID) != 0) uid.effective = program.st_uid;
    if ((program.st_mode & kSetsGroup) == kSetsGroup) gid.effective = program.st_gid;
  }
  uid.saved = uid.fs = uid.effective;
  gid.saved = gid.fs = gid.effective;
  if (uid.effective != uid.real || gid.effective != gid.real) credentials.ambient = 0;

  const bool root_is_special = (credentials.secure_bits & SECBIT_NOROOT) == 0;
  u64 granted = root_is_special && (uid.real == 0 || uid.effective == 0)
                    ? credentials.bounding | credentials.inheritable
                    : 0;
  if (credentials.no_new_privileges) granted &= credentials.permitted;
  credentials.permitted = granted | credentials.ambient;
  credentials.effective = uid.effective == 0 ? credentials.permitted : credentials.ambient;
  credentials.secure_bits &= ~SECBIT_KEEP_CAPS;
  return credentials;
}

void adjust_capabilities(Credentials& credentials, const Credentials::Ids& before) {
  if ((credentials.secure_bits & SECBIT_NO_SETUID_FIXUP) != 0) return;
  const Credentials::Ids& now = credentials.uid;
  if (before.has(0) && !now.has(0)) {
    if ((credentials.secure_bits & SECBIT_KEEP_CAPS) == 0) {
      credentials.permitted = credentials.effective = 0;
    }
    credentials.ambient = 0;
  }
  if (before.effective == 0 && now.effective != 0) credentials.effective = 0;
  if (before.effective != 0 && now.effective == 0) credentials.effective = credentials.permitted;
  if (before.fs == 0 && now.fs != 0) credentials.effective &= ~kFileCapabilities;
  if (before.fs != 0 && now.fs == 0) {
    credentials.effective |= credentials.permitted & kFileCapabilities;
  }
}

}  // namespace norn::kernel
