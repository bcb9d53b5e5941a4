#include <sys/mman.h>
#include <sys/resource.h>

#include <cstring>
#include <random>
#include <vector>

#include "streams.h"

namespace streams {
namespace {

constexpr size_t kPage = 4096;
constexpr int kReadWrite = PROT_READ | PROT_WRITE;
constexpr int kPrivate = MAP_PRIVATE | MAP_ANONYMOUS;

char* map(size_t size, int protection = kReadWrite, int flags = kPrivate, int fd = -1,
          void* address = nullptr) {
  return static_cast<char*>(mmap(address, size, protection, flags, fd, 0));
}

long error_of(const void* mapping) { return mapping == MAP_FAILED ? errno : 0; }

// Asks the kernel, so that a bad address is an error and not a signal.
bool is_readable(const char* address) {
  const Pair pipe = make_pipe();
  return write(pipe.writer, address, 1) == 1;
}

TEST(Mmap, ReportsTheFirstError) {
  char* taken = map(kPage);
  const Fd read_only(open("/bin/sh", O_RDONLY));
  EXPECT_EQ(error_of(map(0)), EINVAL);
  EXPECT_EQ(error_of(map(kPage, kReadWrite, MAP_ANONYMOUS)), EINVAL);
  EXPECT_EQ(error_of(map(kPage, kReadWrite, MAP_PRIVATE)), EBADF);
  EXPECT_EQ(error_of(map(kPage, kReadWrite, MAP_SHARED, read_only)), EACCES);
  EXPECT_EQ(error_of(map(kPage, kReadWrite, kPrivate | MAP_FIXED, -1, taken + 1)), EINVAL);
  EXPECT_EQ(error_of(map(kPage, kReadWrite, kPrivate | MAP_FIXED_NOREPLACE, -1, taken)), EEXIST);
  EXPECT_EQ(error_of(map(size_t{1} << 62, PROT_NONE)), ENOMEM);
  EXPECT_EQ(outcome(mprotect(map(kPage, PROT_READ, MAP_SHARED, read_only), kPage, kReadWrite)),
            -EACCES);
  EXPECT_LT(reinterpret_cast<size_t>(map(kPage, kReadWrite, kPrivate | MAP_32BIT)),
            size_t{1} << 31);
  munmap(taken, kPage);
  EXPECT_EQ(outcome(mprotect(taken, kPage, PROT_READ)), -ENOMEM);
  EXPECT_EQ(outcome(madvise(taken, kPage, MADV_DONTNEED)), -ENOMEM);
}

TEST(Mmap, AFileEndsWithItsLastPage) {
  const Fd file(memfd_create("short", 0));
  put(file, "abc");
  char* view = map(3 * kPage, kReadWrite, MAP_SHARED, file);
  EXPECT_EQ(view[kPage - 1], 0);
  EXPECT_FALSE(is_readable(view + kPage));
  ASSERT_EQ(ftruncate(file, 4 << 20), 0);
  view[2 * kPage] = 'x';
  EXPECT_STREQ(view, "abc");
  ASSERT_EQ(ftruncate(file, 1), 0);
  EXPECT_STREQ(view, "a");
  EXPECT_FALSE(is_readable(view + 2 * kPage));
}

TEST(Mmap, APrivatePageGoesBackToItsFile) {
  const Fd file(memfd_create("base", 0));
  put(file, "file");
  char* view = map(kPage, kReadWrite, MAP_PRIVATE, file);
  view[0] = 'm';
  EXPECT_STREQ(view, "mile");
  EXPECT_STREQ(map(kPage, PROT_READ, MAP_SHARED, file), "file");
  madvise(view, kPage, MADV_DONTNEED);
  EXPECT_STREQ(view, "file");
}

TEST(Mmap, AHugeReservationHoldsScatteredPagesAcrossFork) {
  constexpr size_t kSize = size_t{1} << 42;
  char* huge = map(kSize, kReadWrite, kPrivate | MAP_NORESERVE);
  ASSERT_EQ(error_of(huge), 0);
  for (size_t i = 0; i < 100; ++i) huge[i * (kSize / 100)] = static_cast<char>(i);
  EXPECT_EQ(reap(spawn([&] { return huge[77 * (kSize / 100)] + huge[kSize - 1]; })), 77);
  munmap(huge, kSize);
}

TEST(Fork, HonoursAdvice) {
  char* pages = map(3 * kPage);
  std::memset(pages, 1, 3 * kPage);
  madvise(pages, kPage, MADV_WIPEONFORK);
  madvise(pages + kPage, kPage, MADV_DONTFORK);
  EXPECT_EQ(reap(spawn([&] {
              return pages[0] + (is_readable(pages + kPage) ? 2 : 0) + 4 * pages[2 * kPage]++;
            })),
            4);
  EXPECT_EQ(pages[0] + pages[kPage] + pages[2 * kPage], 3);
}

TEST(Mremap, MovesGrowsAndShrinks) {
  char* pages = map(3 * kPage);
  std::strcpy(pages, "kept");
  EXPECT_EQ(error_of(mremap(pages, kPage, 2 * kPage, 0)), ENOMEM);
  auto* moved = static_cast<char*>(mremap(pages, kPage, 64 << 20, MREMAP_MAYMOVE));
  EXPECT_STREQ(moved, "kept");
  EXPECT_EQ(moved[(64 << 20) - 1], 0);
  EXPECT_FALSE(is_readable(pages));
  EXPECT_EQ(mremap(moved, 64 << 20, kPage, 0), moved);
  EXPECT_EQ(mremap(moved, kPage, kPage, MREMAP_MAYMOVE | MREMAP_FIXED, pages + kPage),
            pages + kPage);
  EXPECT_STREQ(pages + kPage, "kept");
}

TEST(Limits, AddressSpaceRefusesMore) {
  EXPECT_EQ(reap(spawn([] {
              const rlimit limit{1 << 30, 1 << 30};
              setrlimit(RLIMIT_AS, &limit);
              return static_cast<int>(error_of(map(1 << 30, PROT_NONE)));
            })),
            ENOMEM);
}

// The model is one byte per page. Children check it too, since a fork compares and copies pages.
TEST(Memory, FollowsAModelThroughRandomChanges) {
  constexpr size_t kPages = 1500;
  char* base = map(kPages * kPage);
  std::vector<char> model(kPages);
  const auto mismatches = [&] {
    int count = 0;
    for (size_t i = 0; i < kPages; ++i) count += base[i * kPage + i] != model[i] ? 1 : 0;
    return std::min(count, 1);
  };
  std::mt19937 random(7);
  for (int step = 0; step < 400; ++step) {
    const size_t first = random() % kPages;
    const size_t count = 1 + random() % (kPages - first);
    char* start = base + first * kPage;
    const auto choice = random() % 8;
    if (choice < 2) std::fill_n(&model[first], count, 0);
    if (choice == 0) map(count * kPage, kReadWrite, kPrivate | MAP_FIXED, -1, start);
    if (choice == 1) madvise(start, count * kPage, MADV_DONTNEED);
    if (choice == 2 || choice == 3) {
      mprotect(start, count * kPage, choice == 2 ? PROT_NONE : PROT_READ);
      mprotect(start, count * kPage, kReadWrite);
    }
    if (choice == 4) {
      ASSERT_EQ(reap(spawn(mismatches)), 0) << step;
    }
    for (size_t i = first; choice > 4 && i < first + count; i += 1 + random() % 3) {
      base[i * kPage + i] = model[i] = static_cast<char>(random() % 3);
    }
  }
  EXPECT_EQ(mismatches(), 0);
}

}  // namespace
}  // namespace streams
