// The mounts that every container starts with.

#include "kernel/fs/devices.h"
#include "kernel/fs/image.h"
#include "kernel/fs/memory_directory.h"
#include "kernel/fs/mount.h"
#include "kernel/fs/pty.h"
#include "kernel/fs/regular_inode.h"
#include "kernel/fs/services.h"
#include "kernel/kernel.h"
#include "kernel/net/services.h"
#include "kernel/procfs/trees.h"
#include "kernel/task/container.h"

namespace norn::kernel {
namespace {

constexpr u32 kPublic = S_IFDIR | 0755;
constexpr u32 kScratch = S_IFDIR | S_ISVTX | 0777;

// Hides whatever the image has by that name.
Path replace_entry(const Path& parent, std::string_view name, InodePtr inode) {
  MemoryDirectory& directory = memory_directory(*parent.dentry);
  if (const DentryPtr old = directory.find(parent.dentry, name).value_or(nullptr)) {
    directory.remove(*old);
  }
  return {parent.mount, add_entry(parent.dentry, name, std::move(inode))};
}

Path make_empty_directory(const Path& parent, std::string_view name, u32 mode = kPublic) {
  return replace_entry(
      parent, name, std::make_shared<MemoryDirectory>(parent.inode().file_system, Ownership{mode}));
}

// What it finds may be no directory.
Path find_or_make_directory(const Path& parent, std::string_view name) {
  const DentryPtr found =
      memory_directory(*parent.dentry).find(parent.dentry, name).value_or(nullptr);
  return found ? Path{parent.mount, found} : make_empty_directory(parent, name);
}

Path mount_empty(MountTable& table, const Path& parent, std::string_view name,
                 const FileSystemType& type, u32 mode, u64 flags) {
  auto file_system = std::make_shared<FileSystem>(parent.inode().storage(), type);
  file_system->set_root(std::make_shared<MemoryDirectory>(*file_system, Ownership{mode}));
  return table.attach(make_empty_directory(parent, name), std::move(file_system), flags).top();
}

Path mount_image(MountTable& table, Storage& storage, FileSource& image) {
  auto file_system = std::make_shared<FileSystem>(storage, kOverlayFs, &image);
  InodePtr root = load_image_inode(*file_system, "/").value();
  NORN_CHECK(root->is_directory());
  file_system->set_root(std::move(root));
  return table.attach({}, std::move(file_system), 0).top();
}

void mount_computed(MountTable& table, const Path& root, Container& container) {
  const auto mount = [&](const Path& point, const FileSystemType& type, const procfs::Node& tree,
                         u64 flags) {
    auto file_system = procfs::make_file_system(root.inode().storage(), type, container, tree);
    return table.attach(point, std::move(file_system), flags | ST_NOSUID | ST_NODEV | ST_NOEXEC)
        .top();
  };
  mount(make_empty_directory(root, "proc"), kProcFs, procfs::kProcRoot, 0);
  const Path sys = mount(make_empty_directory(root, "sys"), kSysFs, procfs::kSysRoot, ST_RDONLY);
  const DentryPtr cgroup = procfs::pin_directory(procfs::pin_directory(sys.dentry, "fs"), "cgroup");
  mount({sys.mount, cgroup}, kCgroupFs, procfs::kCgroupRoot, ST_RDONLY);
}

// What the host keeps there is meant for a real Antithesis run.
void empty_sdk_directory(const Path& root) {
  const Path opt = find_or_make_directory(root, "opt");
  if (opt.inode().is_directory()) make_empty_directory(opt, "antithesis");
}

void write_name_files(const Path& root, const Container& container) {
  const Path etc = find_or_make_directory(root, "etc");
  if (!etc.inode().is_directory()) return;
  for (const NameFile& file : name_files(container.hostname)) {
    replace_entry(etc, file.name,
                  std::make_shared<RegularInode>(etc.inode().file_system, Ownership{S_IFREG | 0644},
                                                 file.text));
  }
}

}  // namespace

std::shared_ptr<FsContext> mount_file_systems(Kernel& kernel, Container& container,
                                              FileSource& image) {
  if (!kernel.storage) kernel.storage = std::make_shared<Storage>(kernel);
  auto context = std::make_shared<FsContext>();
  context->mounts = std::make_shared<MountTable>(*kernel.storage);
  MountTable& table = *context->mounts;
  const Path root = mount_image(table, *kernel.storage, image);
  context->root = context->working_directory = root;
  empty_sdk_directory(root);
  write_name_files(root, container);

  mount_computed(table, root, container);

  const Path dev = mount_empty(table, root, "dev", kTmpFs, kPublic, ST_NOSUID);
  populate_devices(dev.dentry);
  table.ptys = std::make_shared<PtyTable>(
      mount_empty(table, dev, "pts", kDevPtsFs, kPublic, ST_NOSUID | ST_NOEXEC));
  mount_empty(table, dev, "shm", kTmpFs, kScratch, ST_NOSUID | ST_NODEV);

  const Path run = mount_empty(table, root, "run", kTmpFs, kPublic, ST_NOSUID | ST_NODEV);
  make_empty_directory(run, "lock", kScratch);
  return context;
}

}  // namespace norn::kernel
