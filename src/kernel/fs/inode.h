#pragma once

#include <map>
#include <vector>

#include "kernel/fs/file.h"
#include "kernel/fs/storage.h"

namespace norn::kernel {

class FileLocks;
struct Credentials;
struct Watch;

struct Ownership {
  u32 mode = 0;  // With the file's type.
  Uid uid = 0;
  Gid gid = 0;
};

// What few inodes have.
struct InodeExtras {
  std::map<std::string, std::string, std::less<>> attributes;
  u64 attribute_bytes = 0;  // Taken from the disk.
  std::shared_ptr<FileLocks> locks;
  std::vector<Watch*> watches;
};

// A file, apart from its names.
class Inode : Pinned {
 public:
  // Its times start as now.
  Inode(FileSystem& file_system, u64 number, Ownership ownership);
  // With a number that is new.
  Inode(FileSystem& file_system, Ownership ownership);
  virtual ~Inode();

  // Permission has been checked. The default is ENXIO.
  virtual Result<FilePtr> open(Task& task, const Path& path, int flags);
  virtual u64 size() const { return 0; }
  virtual u64 allocated_bytes() const { return 0; }
  virtual u64 device() const { return file_system.device; }  // The one that holds it.
  virtual u64 device_number() const { return 0; }            // The one that it names.
  // For truncate and O_TRUNC, on a regular file.
  virtual Status resize(Task& /*task*/, u64 /*size*/) { return {}; }

  bool is_directory() const { return S_ISDIR(mode); }
  bool is_link() const { return S_ISLNK(mode); }
  bool is_regular() const { return S_ISREG(mode); }
  u8 entry_type() const { return (mode & S_IFMT) >> 12; }
  Storage& storage() const { return file_system.storage; }
  struct stat status() const;

  // `access` is made of R_OK, W_OK and X_OK.
  bool permits(const Credentials& credentials, int access) const;
  Status check_access(const Credentials& credentials, int access) const {
    return permits(credentials, access) ? Status{} : Errno{EACCES};
  }
  // Its owner is, and so is whoever has CAP_FOWNER.
  bool is_controlled_by(const Credentials& credentials) const;
  // What a write or a change of owner does to the set-user-id and set-group-id bits.
  void drop_set_id_bits();

  timespec now() const;
  void mark_changed() { changed = now(); }
  void mark_modified() { modified = changed = now(); }

  InodeExtras* extras() const { return extras_.get(); }
  InodeExtras& make_extras();

  FileSystem& file_system;
  const u64 number;
  u32 mode;
  Uid uid;
  Gid gid;
  u32 links = 1;
  u32 nodes_taken = 0;        // From the disk's quota.
  bool may_be_named = false;  // Made by O_TMPFILE, and so can be linked though it has no name.
  timespec accessed;          // Reads leave it alone, as under the noatime option.
  timespec modified;
  timespec changed;
  Nanos born;

 private:
  std::unique_ptr<InodeExtras> extras_;
};

// A symbolic link.
class Link : public Inode {
 public:
  using Inode::Inode;

  virtual Result<std::string> target(Task& task) = 0;
  // Where one of /proc's links leads, whatever its text says. Empty for an ordinary link.
  virtual Result<Path> jump(Task& /*task*/) { return Path{}; }
};

inline Link& as_link(Inode& inode) { return static_cast<Link&>(inode); }

// A file that was opened by name.
class NodeFile : public File {
 public:
  NodeFile(Path place, int flags);
  ~NodeFile() override;

  std::string link_name(Task& task) override;
};

}  // namespace norn::kernel
