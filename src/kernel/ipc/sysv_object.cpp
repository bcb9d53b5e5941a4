#include "kernel/ipc/sysv_object.h"

#include <sys/stat.h>

namespace norn::kernel {
namespace {

bool is_owner(const Task& task, const ipc_perm& permissions) {
  const Uid uid = task.credentials.uid.effective;
  return uid == permissions.uid || uid == permissions.cuid;
}

}  // namespace

void SysvObject::initialize(Task& creator, key_t its_key, int its_id, int flags) {
  id = its_id;
  permissions.__key = its_key;
  permissions.uid = permissions.cuid = creator.credentials.uid.effective;
  permissions.gid = permissions.cgid = creator.credentials.gid.effective;
  permissions.mode = flags & ACCESSPERMS;
  change_time = wall_seconds(creator);
}

Status SysvObject::check_access(const Task& task, u32 wanted) const {
  const Credentials& who = task.credentials;
  u32 granted = permissions.mode;
  if (is_owner(task, permissions)) {
    granted >>= 6;
  } else if (who.in_group(permissions.gid) || who.in_group(permissions.cgid)) {
    granted >>= 3;
  }
  return (wanted & ~granted) == 0 || who.can(CAP_IPC_OWNER) ? Status{} : Errno{EACCES};
}

Status SysvObject::check_owner(const Task& task) const {
  return is_owner(task, permissions) || task.credentials.can(CAP_SYS_ADMIN) ? Status{}
                                                                            : Errno{EPERM};
}

Status SysvObject::set_permissions(Task& task, const ipc_perm& wanted) {
  TRY(check_owner(task));
  if (wanted.uid == ~Uid{0} || wanted.gid == ~Gid{0}) return Errno{EINVAL};
  permissions.uid = wanted.uid;
  permissions.gid = wanted.gid;
  permissions.mode = (permissions.mode & ~ACCESSPERMS) | (wanted.mode & ACCESSPERMS);
  change_time = wall_seconds(task);
  return {};
}

}  // namespace norn::kernel
