#include "kernel/ipc/pseudo_inode.h"

#include "kernel/kernel.h"
#include "kernel/task/task.h"

namespace norn::kernel {
namespace {

// The device numbers that pipefs, sockfs and mqueue commonly get.
constexpr dev_t kPipeDevice = 13;
constexpr dev_t kSocketDevice = 8;
constexpr dev_t kQueueDevice = 19;

}  // namespace

PseudoInode PseudoInode::create(Task& creator) {
  return {creator.kernel().allocate_inode_number(), creator.credentials.uid.fs,
          creator.credentials.gid.fs, creator.clock().realtime()};
}

struct stat PseudoInode::stat(mode_t mode) const {
  struct stat status {};
  status.st_dev = kQueueDevice;
  if (S_ISFIFO(mode)) status.st_dev = kPipeDevice;
  if (S_ISSOCK(mode)) status.st_dev = kSocketDevice;
  status.st_ino = number;
  status.st_mode = mode;
  status.st_nlink = 1;
  status.st_uid = uid;
  status.st_gid = gid;
  status.st_blksize = kPageSize;
  status.st_atim = status.st_mtim = status.st_ctim = to_timespec(created);
  return status;
}

}  // namespace norn::kernel
