#include "kernel/fs/inode.h"

#include <unistd.h>

#include "kernel/fs/inotify.h"
#include "kernel/fs/mount.h"
#include "kernel/kernel.h"
#include "kernel/task/task.h"

namespace norn::kernel {

Inode::Inode(FileSystem& file_system, u64 number, Ownership ownership)
    : file_system(file_system),
      number(number),
      mode(ownership.mode),
      uid(ownership.uid),
      gid(ownership.gid),
      accessed(now()),
      modified(accessed),
      changed(accessed),
      born(storage().kernel.clock.realtime()) {}

Inode::Inode(FileSystem& file_system, Ownership ownership)
    : Inode(file_system, file_system.storage.kernel.allocate_inode_number(), ownership) {}

Inode::~Inode() {
  storage().nodes.give_back(nodes_taken);
  if (!extras_) return;
  storage().bytes.give_back(extras_->attribute_bytes);
  end_watches(*this);
}

Result<FilePtr> Inode::open(Task& /*task*/, const Path& /*path*/, int /*flags*/) {
  return Errno{ENXIO};
}

struct stat Inode::status() const {
  struct stat status {};
  status.st_dev = device();
  status.st_ino = number;
  status.st_nlink = links;
  status.st_mode = mode;
  status.st_uid = uid;
  status.st_gid = gid;
  status.st_rdev = device_number();
  status.st_size = static_cast<off_t>(size());
  status.st_blksize = kPageSize;
  status.st_blocks = static_cast<blkcnt_t>(allocated_bytes() / S_BLKSIZE);
  status.st_atim = accessed;
  status.st_mtim = modified;
  status.st_ctim = changed;
  return status;
}

bool Inode::permits(const Credentials& credentials, int access) const {
  u32 granted = mode;
  if (credentials.uid.fs == uid) {
    granted >>= 6;
  } else if (credentials.in_group(gid)) {
    granted >>= 3;
  }
  if ((access & ~granted) == 0) return true;

  const bool only_looks = is_directory() ? (access & W_OK) == 0 : access == R_OK;
  if (only_looks && credentials.can(CAP_DAC_READ_SEARCH)) return true;
  const bool runs_data = !is_directory() && (access & X_OK) != 0 && (mode & 0111) == 0;
  return !runs_data && credentials.can(CAP_DAC_OVERRIDE);
}

bool Inode::is_controlled_by(const Credentials& credentials) const {
  return credentials.uid.fs == uid || credentials.can(CAP_FOWNER);
}

void Inode::drop_set_id_bits() { mode &= (mode & S_IXGRP) != 0 ? ~(S_ISUID | S_ISGID) : ~S_ISUID; }

timespec Inode::now() const { return to_timespec(storage().kernel.clock.realtime()); }

InodeExtras& Inode::make_extras() {
  if (!extras_) extras_ = std::make_unique<InodeExtras>();
  return *extras_;
}

NodeFile::NodeFile(Path place, int flags) : File(flags) {
  path = std::move(place);
  ++path.inode().storage().open_files;
}

NodeFile::~NodeFile() { --path.inode().storage().open_files; }

std::string NodeFile::link_name(Task& task) { return link_text(path, task.fs().root); }

}  // namespace norn::kernel
