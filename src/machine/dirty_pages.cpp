#include "machine/dirty_pages.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>

#include "base/check.h"
#include "machine/host_memory.h"
#include "machine/window.h"

namespace norn::machine {
namespace {

// PAGEMAP_SCAN and asynchronous write protection are newer than Debian 12's headers.
struct ScanRequest {
  u64 size = sizeof(ScanRequest);
  u64 flags = 0;
  u64 start = 0;
  u64 end = 0;
  u64 walk_end = 0;
  u64 vector = 0;
  u64 vector_length = 0;
  u64 pages_max = 0;
  u64 inverted = 0;
  u64 all_of = 0;
  u64 any_of = 0;
  u64 returned = 0;
};
struct ScanResult {
  Range range;
  u64 categories;
};
constexpr u64 kScanIoctl = _IOWR('f', 16, ScanRequest);
constexpr u64 kProtectMatching = 1;
constexpr u64 kWritten = 1 << 1;
constexpr u64 kFilePage = 1 << 2;
constexpr u64 kPresent = 1 << 3;
constexpr u64 kSwapped = 1 << 4;
constexpr u64 kSharedZeroPage = 1 << 5;
constexpr u64 kAsyncWriteProtection = 1 << 15 | 1 << 13;

// A scan steps over empty page tables faster than another call can be made.
constexpr u64 kScanGapBytes = 64 * kMiB;
static_assert(kScanGapBytes < kWindow.size());

}  // namespace

DirtyPages::~DirtyPages() {
  for (const int fd : {pagemap_fd_, userfault_fd_}) {
    if (fd >= 0) close(fd);
  }
}

void DirtyPages::open_pagemap() {
  pagemap_fd_ = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
  if (pagemap_fd_ < 0) fail_with_errno("/proc/self/pagemap");
  if (std::getenv("NORN_COMPARE_PAGES") != nullptr) return;
  // Trust the scan only if it finds a private page that has just been written: errno's.
  errno = 0;
  const u64 page = page_down(address_of(&errno));
  scan({page, page + kPageSize}, 0, [&](Range) { can_scan_ = true; });
}

bool DirtyPages::scan(Range range, u64 flags, const std::function<void(Range)>& visit) const {
  std::array<ScanResult, 256> results;
  ScanRequest request{.flags = flags,
                      .start = range.start,
                      .end = range.end,
                      .vector = address_of(results.data()),
                      .vector_length = results.size(),
                      .inverted = kFilePage | kSharedZeroPage,
                      .all_of = kWritten | kFilePage | kSharedZeroPage,
                      .any_of = kPresent | kSwapped,
                      .returned = kWritten};
  for (; request.start < range.end; request.start = request.walk_end) {
    const int count = ioctl(pagemap_fd_, kScanIoctl, &request);
    if (count < 0) return false;
    for (int i = 0; i < count; ++i) visit(results[i].range);
  }
  return true;
}

void DirtyPages::read_entries(Range range, const std::function<void(Range)>& visit) const {
  constexpr u64 kPresentOrSwapped = u64{3} << 62;
  constexpr u64 kFileOrShared = u64{1} << 61;
  std::array<u64, 1024> entries;
  for (u64 page = range.start; page < range.end;) {
    const size_t count = std::min(entries.size(), (range.end - page) / kPageSize);
    const auto offset = static_cast<off_t>(page / kPageSize * sizeof(u64));
    const auto size = static_cast<ssize_t>(count * sizeof(u64));
    if (pread(pagemap_fd_, entries.data(), size, offset) != size) fail_with_errno("pagemap");
    for (size_t i = 0; i < count; ++i, page += kPageSize) {
      if ((entries[i] & kPresentOrSwapped) != 0 && (entries[i] & kFileOrShared) == 0) {
        visit({page, page + kPageSize});
      }
    }
  }
}

void DirtyPages::find(std::span<const Range> ranges, const std::function<void(Range)>& visit) {
  if (pagemap_fd_ < 0) open_pagemap();
  const u64 gap = can_scan_ ? kScanGapBytes : 0;
  for (size_t i = 0; i < ranges.size();) {
    Range joined = ranges[i++];
    while (i < ranges.size() && ranges[i].start - joined.end <= gap) joined.end = ranges[i++].end;
    if (!can_scan_) {
      read_entries(joined, visit);
    } else if (!scan(joined, 0, visit)) {
      fail_with_errno("PAGEMAP_SCAN");
    }
  }
}

void DirtyPages::skip_until_written(Range range) {
  if (can_scan_ && !tried_userfault_) {
    tried_userfault_ = true;
    userfault_fd_ = static_cast<int>(syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY));
    uffdio_api api{.api = UFFD_API, .features = kAsyncWriteProtection};
    if (userfault_fd_ >= 0 && ioctl(userfault_fd_, UFFDIO_API, &api) != 0) {
      close(userfault_fd_);
      userfault_fd_ = -1;
    }
  }
  if (userfault_fd_ < 0) return;
  uffdio_register request{.range = {range.start, range.size()}, .mode = UFFDIO_REGISTER_MODE_WP};
  // Protecting only the pages that exist spares the page tables of an empty range.
  if (ioctl(userfault_fd_, UFFDIO_REGISTER, &request) == 0) {
    scan(range, kProtectMatching, [](Range) {});
  }
}

}  // namespace norn::machine
