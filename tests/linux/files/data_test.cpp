// Descriptors, and the data behind them.

#include <linux/close_range.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/uio.h>

#include <csignal>
#include <random>

#include "files/scratch.h"

namespace {

using Data = Scratch;

int create(const char* path, int flags = 0) { return open(path, O_CREAT | O_RDWR | flags, 0644); }

TEST_F(Data, TransfersGiveTheFirstError) {
  write_file("file", "data");
  const int reader = open("file", O_RDONLY);
  const int writer = open("file", O_WRONLY);
  const int place = open("file", O_PATH);
  const int folder = open(".", O_RDONLY);
  int ends[2];
  EXPECT_OK(pipe(ends));
  char byte = 0;
  const iovec part{&byte, 1};
  expect_cases({
      CASE(read(writer, &byte, 1), EBADF),
      CASE(write(reader, &byte, 1), EBADF),
      CASE(read(place, &byte, 1), EBADF),
      CASE(read(folder, &byte, 1), EISDIR),
      CASE(syscall(SYS_read, reader, 1, 1), EFAULT),
      CASE(syscall(SYS_write, writer, 1, 1), EFAULT),
      CASE(syscall(SYS_pread64, reader, 1, 1, 100), 0),
      CASE(pread(reader, &byte, 1, -1), EINVAL),
      CASE(pread(ends[0], &byte, 1, 0), ESPIPE),
      CASE(pwrite(writer, &byte, 1, INT64_MAX), EINVAL),
      CASE(syscall(SYS_readv, reader, &part, 1025), EINVAL),
      CASE(preadv2(reader, &part, 1, 0, 1 << 30), EOPNOTSUPP),
      CASE(lseek(reader, -1, SEEK_SET), EINVAL),
      CASE(lseek(reader, 0, 5), EINVAL),
      CASE(lseek(reader, 4, SEEK_DATA), ENXIO),
      CASE(lseek(ends[0], 0, SEEK_CUR), ESPIPE),
      CASE(ftruncate(reader, 0), EINVAL),
      CASE(ftruncate(writer, -1), EINVAL),
      CASE(truncate(".", 0), EISDIR),
      CASE(fallocate(reader, 0, 0, 1), EBADF),
      CASE(fallocate(writer, 0, 0, 0), EINVAL),
      CASE(fallocate(writer, FALLOC_FL_PUNCH_HOLE, 0, 1), EOPNOTSUPP),
      CASE(fallocate(ends[1], 0, 0, 1), ESPIPE),
      CASE(fsync(folder), 0),
      CASE(fsync(place), EBADF),
      CASE(fdatasync(ends[0]), EINVAL),
      CASE(sync_file_range(writer, 0, 0, 8), EINVAL),
      CASE(syscall(SYS_fadvise64, ends[0], 0, 0, 0), ESPIPE),
      CASE(ioctl(reader, TCGETS, &byte), ENOTTY),
      CASE(fchmod(place, 0644), EBADF),
      CASE(fchmod(ends[0], 0640), 0),
      CASE(write(open("/dev/full", O_WRONLY), &byte, 1), ENOSPC),
  });
  EXPECT_EQ(status_of(ends[0]).st_mode, S_IFIFO | 0640U);
  EXPECT_EQ(read_file("file"), "data");
}

TEST_F(Data, FileBehavesLikeAString) {
  std::mt19937 random(1);
  const int fd = create("file");
  std::string model;
  for (int step = 0; step < 300; ++step) {
    const size_t offset = random() % 200'000;
    const size_t size = 1 + random() % (step % 2 == 0 ? 100 : 70'000);
    const unsigned action = random() % 5;
    if (action == 0) {
      ASSERT_EQ(ftruncate(fd, offset), 0);
      model.resize(offset);
    } else if (action == 1) {
      ASSERT_EQ(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, size), 0);
      if (offset < model.size())
        std::fill_n(&model[offset], std::min(size, model.size() - offset), 0);
    } else {
      const std::string bytes(size, static_cast<char>('a' + step % 26));
      ASSERT_EQ(pwrite(fd, bytes.data(), size, offset), size);
      model.resize(std::max(model.size(), offset + size));
      model.replace(offset, size, bytes);
    }
    // Copy it as cp does, skipping the holes.
    std::string copy(status_of(fd).st_size, '\0');
    for (off_t start = 0, end = 0; (start = lseek(fd, end, SEEK_DATA)) >= 0;) {
      end = lseek(fd, start, SEEK_HOLE);
      ASSERT_EQ(pread(fd, &copy[start], end - start, start), end - start);
    }
    ASSERT_TRUE(copy == model) << "step " << step;
  }
}

TEST_F(Data, HolesTakeNoSpace) {
  constexpr off_t kFar = off_t{1} << 40;
  const int fd = create("file");
  EXPECT_EQ(pwrite(fd, "x", 1, kFar), 1);
  EXPECT_EQ(status_of(fd).st_size, kFar + 1);
  EXPECT_LT(status_of(fd).st_blocks, 1000);
  EXPECT_EQ(lseek(fd, 0, SEEK_DATA), kFar);
  EXPECT_OK(fallocate(fd, 0, 0, 1 << 20));
  EXPECT_GE(status_of(fd).st_blocks, 2048);
}

TEST_F(Data, AppendingIgnoresTheOffset) {
  const int appender = create("file", O_APPEND);
  const int other = create("file");
  write_all(other, "12");
  write_all(appender, "a");
  EXPECT_EQ(pwrite(appender, "b", 1, 0), 1);
  char letter = 'c';
  const iovec part{&letter, 1};
  EXPECT_EQ(pwritev2(other, &part, 1, 0, RWF_APPEND), 1);
  EXPECT_EQ(read_file("file"), "12abc");
  EXPECT_EQ(lseek(appender, 0, SEEK_CUR), 3);
  EXPECT_EQ(lseek(other, 0, SEEK_CUR), 2);
}

TEST_F(Data, MappingsShareTheFilesPages) {
  const int fd = create("file");
  EXPECT_OK(ftruncate(fd, 8192));
  auto* bytes = static_cast<char*>(mmap(nullptr, 8192, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0));
  ASSERT_NE(bytes, MAP_FAILED);
  bytes[5000] = 'm';
  EXPECT_LE(lseek(fd, 4096, SEEK_DATA), 5000);
  EXPECT_EQ(pwrite(fd, "w", 1, 1), 1);
  EXPECT_EQ(bytes[1], 'w');
  EXPECT_EQ(read_file("file")[5000], 'm');
  munmap(bytes, 8192);
}

TEST_F(Data, CopyFileRangeMovesTheRightOffsets) {
  write_file("from", "0123456789");
  const int from = open("from", O_RDWR);
  const int to = create("to");
  off_t offset = 6;
  EXPECT_EQ(copy_file_range(from, &offset, to, nullptr, 100, 0), 4);
  EXPECT_EQ(offset, 10);
  EXPECT_EQ(copy_file_range(from, nullptr, to, nullptr, 2, 0), 2);
  EXPECT_EQ(read_file("to"), "678901");
  offset = 3;
  expect_cases({
      CASE(copy_file_range(from, nullptr, from, &offset, 4, 0), EINVAL),
      CASE(copy_file_range(from, nullptr, create("to", O_APPEND), nullptr, 1, 0), EBADF),
      CASE(copy_file_range(from, nullptr, open("/dev/null", O_WRONLY), nullptr, 1, 0), EINVAL),
  });
}

TEST_F(Data, SizeLimitShortensThenSignals) {
  const int status = await_child(start_child([] {
    const rlimit limit{3, 3};
    const rlimit no_core{0, 0};
    EXPECT_OK(setrlimit(RLIMIT_FSIZE, &limit) | setrlimit(RLIMIT_CORE, &no_core));
    const int fd = create("file");
    signal(SIGXFSZ, SIG_IGN);
    if (write(fd, "12345", 5) != 3 || error_of(write(fd, "6", 1)) != EFBIG) return;
    signal(SIGXFSZ, SIG_DFL);
    EXPECT_OK(ftruncate(fd, 4));
  }));
  EXPECT_EQ(WTERMSIG(status), SIGXFSZ);
  EXPECT_EQ(read_file("file"), "123");
}

TEST_F(Data, DescriptorsTakeTheLowestFreeNumber) {
  in_child([] {
    const rlimit limit{200, 200};
    EXPECT_OK(setrlimit(RLIMIT_NOFILE, &limit));
    int last = -1;
    for (int fd = 0; (fd = dup(1)) >= 0;) last = fd;
    EXPECT_EQ(last, 199);
    expect_cases({
        CASE(create("file"), EMFILE),
        CASE(access("file", F_OK), ENOENT),
        CASE(dup2(1, 200), EBADF),
        CASE(dup3(1, 1, 0), EINVAL),
        CASE(fcntl(1, F_DUPFD, 200), EINVAL),
        CASE(close_range(60, 130, 0), 0),
        CASE(close_range(150, ~0U, CLOSE_RANGE_CLOEXEC), 0),
        CASE(close(130), EBADF),
        CASE(dup2(130, 130), EBADF),
        CASE(fcntl(1, F_DUPFD, 131), EMFILE),
    });
    EXPECT_EQ(dup(1), 60);
    EXPECT_EQ(fcntl(1, F_DUPFD_CLOEXEC, 127), 127);
    for (const auto& [fd, flags] : {std::pair(60, 0), {127, 1}, {149, 0}, {150, 1}}) {
      EXPECT_EQ(fcntl(fd, F_GETFD), flags) << fd;
    }
  });
}

TEST_F(Data, DuplicatesShareFlagsAndPosition) {
  constexpr int kLargeFile = 0100000;
  const int fd = create("file", O_TRUNC | O_NOCTTY | O_CLOEXEC);
  const int copy = dup(fd);
  EXPECT_OK(fcntl(copy, F_SETFL, O_RDONLY | O_APPEND | O_NONBLOCK | O_SYNC));
  EXPECT_EQ(fcntl(fd, F_GETFL), O_RDWR | O_APPEND | O_NONBLOCK | kLargeFile);
  write_all(copy, "abc");
  EXPECT_EQ(lseek(fd, 0, SEEK_CUR), 3);
}

TEST_F(Data, ReadinessRaisesTheChosenSignal) {
  in_child([] {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    sigprocmask(SIG_BLOCK, &signals, nullptr);
    int ends[2];
    EXPECT_OK(pipe(ends));
    EXPECT_OK(fcntl(ends[0], F_SETOWN, getpid()) | fcntl(ends[0], F_SETSIG, SIGUSR1));
    EXPECT_OK(fcntl(ends[0], F_SETFL, O_ASYNC));
    write_all(ends[1], "x");
    siginfo_t info{};
    const timespec now{};
    EXPECT_EQ(sigtimedwait(&signals, &info, &now), SIGUSR1);
    EXPECT_EQ(info.si_fd, ends[0]);
    EXPECT_EQ(fcntl(ends[0], F_GETOWN), getpid());
  });
}

TEST_F(Data, SealsHold) {
  const int fd = memfd_create("label", MFD_ALLOW_SEALING);
  EXPECT_EQ(read_link(fd_path(fd)), "/memfd:label (deleted)");
  EXPECT_EQ(fcntl(memfd_create("", 0), F_GET_SEALS), F_SEAL_SEAL);
  write_all(fd, "1234");
  const auto map = [&](int protection) {
    return syscall(SYS_mmap, 0, 4096, protection, MAP_SHARED, fd, 0);
  };
  const long mapping = map(PROT_READ | PROT_WRITE);
  expect_cases({
      CASE(fcntl(fd, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK), 0),
      CASE(write(fd, "5", 1), EPERM),
      CASE(pwrite(fd, "0", 1, 0), 0),
      CASE(ftruncate(fd, 3), EPERM),
      CASE(ftruncate(fd, 5), EPERM),
      CASE(fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE), EBUSY),
      CASE(syscall(SYS_munmap, mapping, 4096), 0),
      CASE(fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SEAL), 0),
      CASE(pwrite(fd, "0", 1, 0), EPERM),
      CASE(map(PROT_WRITE), EPERM),
      CASE(fcntl(fd, F_ADD_SEALS, F_SEAL_GROW), EPERM),
      CASE(memfd_create(std::string(250, 'x').c_str(), 0), EINVAL),
  });
  EXPECT_EQ(read_file(fd_path(fd)), "0234");
}

TEST_F(Data, ProgramOpenForWritingCannotRun) {
  const int fd = open("program", O_CREAT | O_WRONLY, 0755);
  write_all(fd, read_file("/bin/true"));
  in_child([] { EXPECT_ERRNO(execl("./program", "program", nullptr), ETXTBSY); });
  close(fd);
  in_child([] { EXPECT_OK(execl("./program", "program", nullptr)); });
}

TEST_F(Data, DevicesGiveTheirBytes) {
  EXPECT_EQ(read_some(open("/dev/null", O_RDONLY)), "");
  EXPECT_EQ(read_some(open("/dev/zero", O_RDONLY), 10'000), std::string(10'000, '\0'));
  const int random = open("/dev/urandom", O_RDONLY);
  EXPECT_NE(read_some(random, 16), read_some(random, 16));
}

TEST_F(Data, PipesCanBeOpenedByName) {
  int ends[2];
  EXPECT_OK(pipe(ends) | mkfifo("fifo", 0644));
  write_file("/dev/fd/" + std::to_string(ends[1]), "anonymous");
  EXPECT_EQ(read_some(ends[0]), "anonymous");
  const pid_t writer = start_child([] { write_file("fifo", "named"); });
  EXPECT_EQ(read_file("fifo"), "named");
  EXPECT_EQ(await_child(writer), 0);
}

}  // namespace
