#include "machine/host_contents.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/check.h"

namespace norn::machine {
namespace {

// With two descriptors for each host process, this stays under the usual limit of 1,024.
constexpr size_t kOpenFilesMax = 256;

}  // namespace

void HostContents::add(ContentId content, std::string_view host_path) {
  entries_.try_emplace(content, Entry{std::string(host_path)});
}

int HostContents::descriptor(ContentId content) {
  const auto found = entries_.find(content);
  NORN_CHECK(found != entries_.end());
  Entry& entry = found->second;
  if (entry.fd >= 0) return entry.fd;
  if (open_.size() == kOpenFilesMax) {
    close(open_.front()->fd);
    open_.front()->fd = -1;
    open_.pop_front();
  }
  entry.fd = open(entry.path.c_str(), O_RDONLY | O_CLOEXEC);
  if (entry.fd < 0) fail_with_errno(entry.path);
  open_.push_back(&entry);
  return entry.fd;
}

void HostContents::read(ContentId content, u64 offset, std::span<u8> out) {
  while (!out.empty()) {
    const ssize_t count =
        pread(descriptor(content), out.data(), out.size(), static_cast<off_t>(offset));
    if (count < 0) fail_with_errno(entries_[content].path);
    if (count == 0) fail(entries_[content].path + " shrank while the simulation was reading it");
    offset += count;
    out = out.subspan(count);
  }
}

}  // namespace norn::machine
