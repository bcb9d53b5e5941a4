#include "kernel/fs/memory_directory.h"

#include "base/hash.h"
#include "kernel/fs/file_source.h"
#include "kernel/fs/image.h"

namespace norn::kernel {
namespace {

// Above the index of any entry of the image, and positive as an offset, with room for one more.
u64 position_of(std::string_view name) { return hash64(name) >> 3 | u64{1} << 61; }

}  // namespace

MemoryDirectory::MemoryDirectory(FileSystem& file_system, Ownership ownership)
    : Directory(file_system, ownership) {
  links = 2;
}

// Its count of links stays 1, which is how overlayfs says that subdirectories are not counted.
MemoryDirectory::MemoryDirectory(FileSystem& file_system, u64 number, Ownership ownership,
                                 std::string image_path)
    : Directory(file_system, number, ownership), image_path_(std::move(image_path)) {}

MemoryDirectory::Entries::iterator MemoryDirectory::locate(std::string_view name) {
  const u64 position = position_of(name);
  auto entry = entries_.lower_bound(position);
  for (; entry != entries_.end() && entry->first == position; ++entry) {
    if (entry->second->name == name) return entry;
  }
  return entries_.end();
}

std::string MemoryDirectory::image_path_of(std::string_view name) const {
  std::string path;
  path.reserve(image_path_.size() + 1 + name.size());
  if (image_path_ != "/") path = image_path_;
  path.append("/").append(name);
  return path;
}

Result<DentryPtr> MemoryDirectory::find(const DentryPtr& self, std::string_view name) {
  if (const auto entry = locate(name); entry != entries_.end()) return entry->second;
  if (!covers_image() || self->deleted || hidden_.contains(name)) return Errno{ENOENT};

  InodePtr inode = TRY(load_image_inode(file_system, image_path_of(name)));
  auto entry = std::make_shared<Dentry>(self, name, std::move(inode));
  entry->from_image = true;
  entries_.emplace(position_of(name), entry);
  return entry;
}

Result<bool> MemoryDirectory::is_empty() {
  if (!entries_.empty()) return false;
  if (!covers_image()) return true;
  const timeline::HostListing& listing = file_system.image->list(image_path_);
  if (listing.error != 0) return Errno{listing.error};
  for (const auto& entry : listing.entries) {
    // The host may have lost a file between the listing and the question about it.
    if (hidden_.contains(entry.name)) continue;
    if (file_system.image->stat(image_path_of(entry.name)).error != ENOENT) return false;
  }
  return true;
}

void MemoryDirectory::count_subdirectory(const Dentry& entry, int change) {
  if (entry.inode->is_directory() && !covers_image()) links += change;
}

void MemoryDirectory::add(DentryPtr entry) {
  count_subdirectory(*entry, 1);
  const u64 position = position_of(entry->name);
  entries_.emplace(position, std::move(entry));
  mark_modified();
}

void MemoryDirectory::remove(Dentry& entry) {
  count_subdirectory(entry, -1);
  if (std::exchange(entry.from_image, false)) hidden_.insert(entry.name);
  entries_.erase(locate(entry.name));
  mark_modified();
}

// Returns whether the sink has room for more.
Result<bool> MemoryDirectory::list_image(u64 position, EntrySink& sink) {
  const timeline::HostListing& listing = file_system.image->list(image_path_);
  if (listing.error != 0) return Errno{listing.error};
  for (; position - kFirstPosition < listing.entries.size(); ++position) {
    const auto& [name, type] = listing.entries[position - kFirstPosition];
    const auto known = locate(name);
    if (known != entries_.end() ? !known->second->from_image : hidden_.contains(name)) continue;
    if (!sink.add({name, image_inode_number(image_path_of(name)), type, position})) return false;
  }
  return true;
}

Status MemoryDirectory::list(Task& /*task*/, u64 position, EntrySink& sink) {
  if (covers_image() && !TRY(list_image(position, sink))) return {};
  for (auto next = entries_.lower_bound(position); next != entries_.end(); ++next) {
    const Dentry& entry = *next->second;
    if (entry.from_image) continue;
    if (!sink.add({entry.name, entry.inode->number, entry.inode->entry_type(), next->first})) break;
  }
  return {};
}

void MemoryDirectory::dismantle(std::vector<DentryPtr>& entries) {
  for (auto& [position, entry] : entries_) entries.push_back(std::move(entry));
  entries_.clear();
}

DentryPtr add_entry(const DentryPtr& directory, std::string_view name, InodePtr inode) {
  auto entry = std::make_shared<Dentry>(directory, name, std::move(inode));
  memory_directory(*directory).add(entry);
  return entry;
}

}  // namespace norn::kernel
