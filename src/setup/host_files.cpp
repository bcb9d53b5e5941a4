#include "setup/host_files.h"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>

#include "base/host_io.h"

namespace norn::setup {
namespace {

// These appear as empty folders, for the simulation to fill.
constexpr std::string_view kEmptied[] = {"/dev", "/opt/antithesis", "/proc", "/run", "/sys"};

bool is_emptied(std::string_view path) { return std::ranges::count(kEmptied, path) != 0; }

bool is_ordinary(u8 type) { return type == DT_REG || type == DT_DIR || type == DT_LNK; }

}  // namespace

bool HostFiles::is_visible(std::string_view path) const {
  if (path.ends_with("/.norn") || path.find("/.norn/") != std::string_view::npos) return false;
  const auto holds_path = [&](std::string_view folder) { return is_within(path, folder); };
  return is_emptied(path) ||
         (std::ranges::none_of(kEmptied, holds_path) && std::ranges::none_of(hidden_, holds_path));
}

timeline::HostStat HostFiles::stat(const std::string& path) const {
  if (!is_visible(path)) return {.error = ENOENT};
  if (is_emptied(path)) return {.mode = S_IFDIR | 0755};
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0) return {.error = errno};
  if (!is_ordinary(IFTODT(status.st_mode))) return {.error = ENOENT};

  timeline::HostStat result{.mode = status.st_mode, .uid = status.st_uid, .gid = status.st_gid};
  if (S_ISDIR(status.st_mode)) return result;
  result.size = status.st_size;
  // Times beyond the year 2262 do not fit.
  constexpr i64 kSecondsMax = INT64_MAX / kSecond - 1;
  result.modified_ns = std::clamp<i64>(status.st_mtim.tv_sec, -kSecondsMax, kSecondsMax) * kSecond +
                       status.st_mtim.tv_nsec;
  if (S_ISLNK(status.st_mode)) {
    char target[PATH_MAX];
    const ssize_t length = readlink(path.c_str(), target, sizeof target);
    if (length < 0) return {.error = errno};
    result.link_target.assign(target, length);
    result.size = length;
  }
  return result;
}

timeline::HostListing HostFiles::list(const std::string& path) const {
  if (!is_visible(path)) return {.error = ENOENT};
  if (is_emptied(path)) return {};
  DIR* folder = opendir(path.c_str());
  if (folder == nullptr) return {.error = errno};

  timeline::HostListing listing;
  const std::string prefix = path == "/" ? path : path + "/";
  while (const dirent* entry = readdir(folder)) {
    const std::string name = entry->d_name;
    if (name == "." || name == ".." || !is_visible(prefix + name)) continue;
    const u8 type = entry->d_type == DT_UNKNOWN ? IFTODT(stat(prefix + name).mode) : entry->d_type;
    if (is_ordinary(type)) listing.entries.push_back({name, type});
  }
  closedir(folder);
  std::ranges::sort(listing.entries, {}, &timeline::HostListing::Entry::name);
  return listing;
}

}  // namespace norn::setup
