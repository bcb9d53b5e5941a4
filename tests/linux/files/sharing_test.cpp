// Locks and watches.

#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>

#include "files/scratch.h"
#include "streams.h"

namespace {

using Locks = Scratch;
using Watches = Scratch;

int open_file() { return open("file", O_CREAT | O_RDWR, 0644); }

int lock(int fd, int command, short type, off_t start, off_t length) {
  struct flock request {
    type, SEEK_SET, start, length, 0
  };
  return fcntl(fd, command, &request);
}

// The range locks on the file, such as "w0+5 r7+0 ".
std::string held_locks(int observer) {
  std::string text;
  for (off_t offset = 0; offset < 100; ++offset) {
    struct flock probe {
      F_WRLCK, SEEK_SET, offset, 1, 0
    };
    EXPECT_OK(fcntl(observer, F_OFD_GETLK, &probe));
    if (probe.l_type == F_UNLCK || probe.l_start != offset) continue;
    text += probe.l_type == F_WRLCK ? "w" : "r";
    text += std::to_string(offset) + "+" + std::to_string(probe.l_len) + " ";
  }
  return text;
}

TEST_F(Locks, RangesSplitAndMerge) {
  const int fd = open_file();
  const int observer = open_file();
  const struct {
    short type;
    off_t start;
    off_t length;
    const char* held;
  } steps[] = {
      {F_WRLCK, 10, 10, "w10+10 "},
      {F_WRLCK, 20, 10, "w10+20 "},
      {F_RDLCK, 15, 5, "w10+5 r15+5 w20+10 "},
      {F_UNLCK, 12, 10, "w10+2 w22+8 "},
      {F_WRLCK, 22, -10, "w10+20 "},
      {F_RDLCK, 25, 0, "w10+15 r25+0 "},
      {F_UNLCK, 0, 0, ""},
  };
  for (const auto& step : steps) {
    EXPECT_OK(lock(fd, F_SETLK, step.type, step.start, step.length));
    EXPECT_EQ(held_locks(observer), step.held);
  }
}

TEST_F(Locks, EachKindHasItsOwner) {
  const int first = open_file();
  const int second = open_file();
  expect_cases({
      CASE(lock(first, F_SETLK, F_WRLCK, -1, 1), EINVAL),
      CASE(lock(first, F_SETLK, F_WRLCK, INT64_MAX, 2), EOVERFLOW),
      CASE(lock(first, F_SETLK, 9, 0, 1), EINVAL),
      CASE(lock(open("file", O_RDONLY), F_SETLK, F_WRLCK, 0, 1), EBADF),
      CASE(lock(first, F_SETLK, F_WRLCK, 0, 1), 0),
      CASE(lock(second, F_SETLK, F_WRLCK, 0, 1), 0),
      CASE(lock(first, F_OFD_SETLK, F_RDLCK, 0, 1), EAGAIN),
      CASE(lock(first, F_OFD_SETLK, F_WRLCK, 5, 1), 0),
      CASE(lock(second, F_OFD_SETLK, F_RDLCK, 5, 1), EAGAIN),
      CASE(flock(first, LOCK_SH), 0),
      CASE(flock(second, LOCK_SH), 0),
      CASE(flock(second, LOCK_EX | LOCK_NB), EWOULDBLOCK),
      CASE(flock(first, LOCK_EX | LOCK_NB), 0),
      CASE(flock(first, 0), EINVAL),
  });
  in_child([&] {
    struct flock probe {
      F_RDLCK, SEEK_SET, 0, 1, 0
    };
    EXPECT_OK(fcntl(first, F_GETLK, &probe));
    EXPECT_EQ(probe.l_pid, getppid());
  });
  EXPECT_EQ(held_locks(second), "w0+1 w5+1 ");
  close(dup(first));
  EXPECT_EQ(held_locks(second), "w5+1 ");
  close(first);
  EXPECT_EQ(held_locks(second), "");
  EXPECT_OK(flock(second, LOCK_EX | LOCK_NB));
}

TEST_F(Locks, OneOfTwoWaitersIsToldOfTheDeadlock) {
  const int fd = open_file();
  EXPECT_OK(lock(fd, F_SETLK, F_WRLCK, 0, 1));
  int ends[2];
  EXPECT_OK(pipe(ends));
  const pid_t child = start_child([&] {
    EXPECT_OK(lock(fd, F_SETLK, F_WRLCK, 1, 1));
    write_all(ends[1], "x");
    _exit(error_of(lock(fd, F_SETLKW, F_WRLCK, 0, 1)));
  });
  read_some(ends[0]);
  const int error = error_of(lock(fd, F_SETLKW, F_WRLCK, 1, 1));
  close(fd);
  EXPECT_EQ(error + WEXITSTATUS(await_child(child)), EDEADLK);
}

using Events = std::vector<std::pair<uint32_t, std::string>>;

Events drain(int inotify) {
  int queued = -1;
  EXPECT_OK(ioctl(inotify, FIONREAD, &queued));
  const std::string bytes = read_some(inotify);
  EXPECT_EQ(bytes.size(), queued);
  Events events;
  for (size_t offset = 0; offset < bytes.size();) {
    const auto* event = reinterpret_cast<const inotify_event*>(&bytes[offset]);
    events.emplace_back(event->mask, event->len > 0 ? event->name : "");
    offset += sizeof *event + event->len;
  }
  return events;
}

TEST_F(Watches, DirectoryHearsOfItsEntries) {
  const int inotify = inotify_init1(IN_NONBLOCK);
  EXPECT_EQ(inotify_add_watch(inotify, ".", IN_ALL_EVENTS), 1);
  const int fd = open_file();
  write_all(fd, "1");
  write_all(fd, "2");
  close(fd);
  EXPECT_OK(chmod("file", 0600));
  EXPECT_OK(rename("file", "moved"));
  EXPECT_OK(unlink("moved"));
  EXPECT_OK(mkdir("dir", 0755));
  EXPECT_EQ(drain(inotify), (Events{{IN_CREATE, "file"},
                                    {IN_OPEN, "file"},
                                    {IN_MODIFY, "file"},
                                    {IN_CLOSE_WRITE, "file"},
                                    {IN_ATTRIB, "file"},
                                    {IN_MOVED_FROM, "file"},
                                    {IN_MOVED_TO, "moved"},
                                    {IN_DELETE, "moved"},
                                    {IN_CREATE | IN_ISDIR, "dir"}}));
}

TEST_F(Watches, DirectoryNoticeComesOnceUnlessAskedToRepeat) {
  streams::BlockedSignal notice(SIGIO);
  const int fd = open(".", O_RDONLY);
  const int error = error_of(fcntl(fd, F_NOTIFY, DN_CREATE));
  if (error == EINVAL) GTEST_SKIP() << "The host has no directory notices";
  EXPECT_EQ(error, 0);
  write_file("first");
  EXPECT_TRUE(notice.take());
  write_file("second");
  EXPECT_FALSE(notice.take());
  EXPECT_OK(fcntl(fd, F_NOTIFY, DN_DELETE | DN_MULTISHOT));
  for (const char* name : {"first", "second"}) {
    EXPECT_OK(unlink(name));
    EXPECT_TRUE(notice.take());
  }
  EXPECT_ERRNO(fcntl(open_file(), F_NOTIFY, DN_CREATE), ENOTDIR);
  close(fd);
}

TEST_F(Watches, FileIsWatchedUntilItsLastClose) {
  const int fd = open_file();
  const int inotify = inotify_init1(IN_NONBLOCK);
  const int watch = inotify_add_watch(inotify, "file", IN_ATTRIB | IN_DELETE_SELF);
  EXPECT_EQ(inotify_add_watch(inotify, "file", IN_MOVE_SELF | IN_MASK_ADD), watch);
  EXPECT_OK(rename("file", "moved"));
  EXPECT_OK(unlink("moved"));
  EXPECT_EQ(drain(inotify), (Events{{IN_MOVE_SELF, ""}, {IN_ATTRIB, ""}}));
  close(fd);
  char byte = 0;
  EXPECT_ERRNO(read(inotify, &byte, 1), EINVAL);
  EXPECT_EQ(drain(inotify), (Events{{IN_DELETE_SELF, ""}, {IN_IGNORED, ""}}));
  expect_cases({
      CASE(read(inotify, &byte, 1), EAGAIN),
      CASE(inotify_rm_watch(inotify, watch), EINVAL),
      CASE(inotify_add_watch(inotify, ".", 0), EINVAL),
      CASE(inotify_add_watch(inotify, "/dev/null", IN_OPEN | IN_ONLYDIR), ENOTDIR),
      CASE(inotify_add_watch(open_file(), ".", IN_OPEN), EINVAL),
  });
}

}  // namespace
