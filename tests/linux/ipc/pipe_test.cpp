#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <climits>
#include <thread>

#include "streams.h"

namespace streams {
namespace {

TEST(Pipe, HoldsSixteenPages) {
  const struct {
    size_t piece;
    size_t total;
  } cases[] = {{1, 65'536}, {4096, 65'536}, {2049, 16 * 2049}, {100'000, 65'536}, {5000, 54'096}};
  for (const auto& c : cases) {
    const Pair pipe = make_pipe(O_NONBLOCK);
    EXPECT_EQ(fill(pipe.writer, c.piece), c.total) << c.piece;
    EXPECT_EQ(ioctl_number(pipe.reader, FIONREAD), c.total) << c.piece;
  }
}

TEST(Pipe, IsWritableOnceAWholePageIsFree) {
  const Pair pipe = make_pipe(O_NONBLOCK);
  fill(pipe.writer);
  get(pipe.reader, 4095);
  EXPECT_EQ(events_of(pipe.writer), 0);
  EXPECT_EQ(put(pipe.writer, "x"), -EAGAIN);
  get(pipe.reader, 1);
  EXPECT_EQ(events_of(pipe.writer), POLLOUT);
}

TEST(Pipe, ReportsEachEndsClosing) {
  Pair first = make_pipe();
  put(first.writer, "last");
  first.writer.close();
  EXPECT_EQ(events_of(first.reader), POLLIN | POLLHUP);
  EXPECT_EQ(get(first.reader), "last");
  EXPECT_EQ(events_of(first.reader), POLLHUP);
  EXPECT_EQ(get(first.reader), "");

  BlockedSignal broken(SIGPIPE);
  Pair second = make_pipe();
  second.reader.close();
  EXPECT_EQ(events_of(second.writer), POLLOUT | POLLERR);
  EXPECT_EQ(put(second.writer, ""), 0);
  EXPECT_FALSE(broken.take());
  EXPECT_EQ(put(second.writer, "x"), -EPIPE);
  EXPECT_TRUE(broken.take());
}

TEST(Pipe, CarriesMoreThanItHolds) {
  Pair pipe = make_pipe();
  const std::string text = pattern(1'000'003);
  std::jthread writer([&] {
    EXPECT_EQ(put(pipe.writer, text), text.size());
    pipe.writer.close();
  });
  EXPECT_TRUE(read_to_end(pipe.reader, 7001) == text);
}

TEST(Pipe, KeepsSmallWritesWhole) {
  Pair pipe = make_pipe();
  constexpr size_t kSize = PIPE_BUF - 96;
  const auto write_many = [&](char letter) {
    for (int i = 0; i < 100; ++i) put(pipe.writer, std::string(kSize, letter));
    return 0;
  };
  const pid_t writers[] = {spawn([&] { return write_many('a'); }),
                           spawn([&] { return write_many('b'); })};
  pipe.writer.close();
  const std::string all = read_to_end(pipe.reader, 1500);
  ASSERT_EQ(all.size(), 200 * kSize);
  for (size_t i = 0; i < all.size(); i += kSize) {
    ASSERT_EQ(all.substr(i, kSize), std::string(kSize, all[i]));
  }
  for (const pid_t writer : writers) EXPECT_EQ(reap(writer), 0);
}

TEST(Pipe, KeepsPacketsApart) {
  const Pair pipe = make_pipe(O_DIRECT);
  for (const char* text : {"one", "two", "three"}) put(pipe.writer, text);
  EXPECT_EQ(get(pipe.reader), "one");
  EXPECT_EQ(get(pipe.reader, 1), "t");
  EXPECT_EQ(get(pipe.reader), "three");
}

TEST(Pipe, Resizes) {
  const Pair pipe = make_pipe(O_NONBLOCK);
  EXPECT_EQ(fcntl(pipe.reader, F_GETPIPE_SZ), 65'536);
  EXPECT_EQ(fcntl(pipe.reader, F_SETPIPE_SZ, 5000), 8192);
  EXPECT_EQ(fill(pipe.writer), 8192);
  EXPECT_EQ(outcome(fcntl(pipe.reader, F_SETPIPE_SZ, 1)), -EBUSY);
}

TEST(Pipe, KeepsItsBytesAfterAFault) {
  const Pair pipe = make_pipe();
  void* volatile nowhere = nullptr;
  EXPECT_EQ(outcome(write(pipe.writer, nowhere, 3)), -EFAULT);
  put(pipe.writer, "abc");
  EXPECT_EQ(outcome(read(pipe.reader, nowhere, 3)), -EFAULT);
  EXPECT_EQ(get(pipe.reader), "abc");
}

TEST(Pipe, ReopensThroughProc) {
  Pair pipe = make_pipe();
  const std::string link = "/proc/self/fd/" + std::to_string(pipe.reader);
  pipe.writer.close();
  const Fd writer(open(link.c_str(), O_WRONLY));
  EXPECT_EQ(put(writer, "again"), 5);
  EXPECT_EQ(get(pipe.reader), "again");
  struct stat status {};
  EXPECT_EQ(fstat(writer, &status), 0);
  EXPECT_EQ(status.st_mode, S_IFIFO | 0600);
}

TEST(Fifo, OpensWithoutBlocking) {
  const TemporaryName name;
  const char* path = name.path.c_str();
  ASSERT_EQ(mkfifo(path, 0600), 0);
  EXPECT_EQ(outcome(open(path, O_WRONLY | O_NONBLOCK)), -ENXIO);
  Fd reader(open(path, O_RDONLY | O_NONBLOCK));
  EXPECT_EQ(events_of(reader), 0);
  EXPECT_EQ(get(reader), "");
  EXPECT_EQ(put(Fd(open(path, O_WRONLY)), "lost"), 4);
  EXPECT_EQ(events_of(reader), POLLIN | POLLHUP);
  reader.close();
  EXPECT_EQ(events_of(Fd(open(path, O_RDWR))), POLLOUT);
}

TEST(Fifo, WaitsForAPartner) {
  const TemporaryName name;
  ASSERT_EQ(mkfifo(name.path.c_str(), 0600), 0);
  const pid_t writer = spawn([&] { return put(Fd(open(name.path.c_str(), O_WRONLY)), "hello"); });
  EXPECT_EQ(read_to_end(Fd(open(name.path.c_str(), O_RDONLY))), "hello");
  EXPECT_EQ(reap(writer), 5);
}

Fd make_file(const std::string& text) {
  Fd file(open("/tmp", O_TMPFILE | O_RDWR, 0600));
  EXPECT_EQ(pwrite(file, text.data(), text.size(), 0), text.size());
  return file;
}

TEST(Splice, MovesBytesBetweenFilesPipesAndSockets) {
  const Fd file = make_file("0123456789");
  const Pair first = make_pipe();
  const Pair second = make_pipe();
  const Pair sockets = make_socket_pair();
  loff_t offset = 2;
  EXPECT_EQ(splice(file, &offset, first.writer, nullptr, 6, 0), 6);
  EXPECT_EQ(offset, 8);
  EXPECT_EQ(tee(first.reader, second.writer, 2, 0), 2);
  EXPECT_EQ(splice(first.reader, nullptr, second.writer, nullptr, 100, 0), 6);
  EXPECT_EQ(splice(second.reader, nullptr, sockets.writer, nullptr, 100, 0), 8);
  EXPECT_EQ(splice(sockets.reader, nullptr, first.writer, nullptr, 100, 0), 8);
  const Fd copy = make_file("");
  EXPECT_EQ(splice(first.reader, nullptr, copy, nullptr, 100, 0), 8);
  EXPECT_EQ(lseek(copy, 0, SEEK_CUR), 8);
  lseek(copy, 0, SEEK_SET);
  EXPECT_EQ(get(copy), "23234567");

  char text[] = "memory";
  const iovec part{text, 6};
  EXPECT_EQ(vmsplice(first.writer, &part, 1, 0), 6);
  EXPECT_EQ(get(first.reader), "memory");
}

TEST(Splice, RefusesWhatItCannotDo) {
  const Fd file = make_file("text");
  const Pair pipe = make_pipe();
  const Pair other = make_pipe();
  loff_t offset = 0;
  const struct {
    const char* name;
    int in;
    loff_t* in_offset;
    int out;
    int error;
  } cases[] = {
      {"no pipe", file, nullptr, file, EINVAL},
      {"one pipe", pipe.reader, nullptr, pipe.writer, EINVAL},
      {"offset in a pipe", pipe.reader, &offset, file, ESPIPE},
      {"wrong end", pipe.writer, nullptr, file, EBADF},
      {"empty", pipe.reader, nullptr, other.writer, EAGAIN},
  };
  for (const auto& c : cases) {
    EXPECT_EQ(outcome(splice(c.in, c.in_offset, c.out, nullptr, 1, SPLICE_F_NONBLOCK)), -c.error)
        << c.name;
  }
}

TEST(Sendfile, AdvancesOnlyByWhatWasTaken) {
  const std::string text = pattern(3'000'000);
  const Fd file = make_file(text);
  const Pair sockets = make_socket_pair(SOCK_STREAM | SOCK_NONBLOCK);
  std::string received;
  for (long sent = 0; (sent = sendfile(sockets.writer, file, nullptr, 1 << 30)) > 0;) {
    received += read_to_end(sockets.reader);
    ASSERT_EQ(lseek(file, 0, SEEK_CUR), received.size());
  }
  EXPECT_TRUE(received == text);

  off_t offset = 2;
  EXPECT_EQ(sendfile(sockets.writer, file, &offset, 3), 3);
  EXPECT_EQ(offset, 5);
  EXPECT_EQ(get(sockets.reader), "1,2");
}

}  // namespace
}  // namespace streams
