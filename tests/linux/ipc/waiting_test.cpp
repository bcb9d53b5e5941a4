#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/select.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>

#include <thread>
#include <vector>

#include "streams.h"

namespace streams {
namespace {

class Epoll {
 public:
  long control(int operation, int target, uint32_t events = EPOLLIN) const {
    epoll_event event{events, {.fd = target}};
    return outcome(epoll_ctl(fd, operation, target, &event));
  }
  long add(int target, uint32_t events = EPOLLIN) const {
    return control(EPOLL_CTL_ADD, target, events);
  }
  std::vector<int> ready(int count_max = 10, int timeout_ms = 0) const {
    epoll_event events[10];
    std::vector<int> fds;
    fds.reserve(std::size(events));
    const int count = epoll_wait(fd, events, count_max, timeout_ms);
    for (int i = 0; i < count; ++i) fds.push_back(int{events[i].data.fd});
    return fds;
  }

  Fd fd{epoll_create1(0)};
};

using Fds = std::vector<int>;

TEST(Epoll, ReportsByMode) {
  const struct {
    const char* name;
    uint32_t mode;
    size_t while_unread;
    size_t after_more;
  } cases[] = {{"level", 0, 1, 1}, {"edge", EPOLLET, 0, 1}, {"one shot", EPOLLONESHOT, 0, 0}};
  for (const auto& c : cases) {
    for (const Pair& pair : {make_pipe(), make_socket_pair()}) {
      const Epoll epoll;
      epoll.add(pair.reader, EPOLLIN | c.mode);
      EXPECT_EQ(epoll.ready(), Fds{}) << c.name;
      put(pair.writer, "ab");
      EXPECT_EQ(epoll.ready(), Fds{pair.reader}) << c.name;
      get(pair.reader, 1);
      EXPECT_EQ(epoll.ready().size(), c.while_unread) << c.name;
      put(pair.writer, "c");
      EXPECT_EQ(epoll.ready().size(), c.after_more) << c.name;
      epoll.control(EPOLL_CTL_MOD, pair.reader, EPOLLIN | c.mode);
      EXPECT_EQ(epoll.ready().size(), 1) << c.name;
    }
  }
}

TEST(Epoll, TakesTurnsInOrderOfReadiness) {
  const Epoll epoll;
  const Fd counters[] = {Fd(eventfd(0, 0)), Fd(eventfd(0, 0)), Fd(eventfd(0, 0))};
  for (const Fd& counter : counters) epoll.add(counter);
  for (const int i : {2, 0, 1}) eventfd_write(counters[i], 1);
  EXPECT_EQ(epoll.ready(2), (Fds{counters[2], counters[0]}));
  EXPECT_EQ(epoll.ready(2), (Fds{counters[1], counters[2]}));
}

TEST(Epoll, ForgetsAFileAtItsLastClose) {
  const Epoll epoll;
  Fd counter(eventfd(1, 0));
  Fd copy(dup(counter));
  const int number = counter;
  epoll.add(counter);
  counter.close();
  EXPECT_EQ(epoll.ready(), Fds{number});
  const Fd successor(eventfd(0, 0));
  ASSERT_EQ(successor, number);
  EXPECT_EQ(epoll.control(EPOLL_CTL_DEL, successor), -ENOENT);
  EXPECT_EQ(epoll.add(successor), 0);
  copy.close();
  EXPECT_EQ(epoll.ready(), Fds{});
}

TEST(Epoll, RefusesBadRequests) {
  const Epoll epoll;
  const Epoll other;
  const Pair pipe = make_pipe();
  const Fd folder(open("/", O_RDONLY));
  epoll.add(pipe.reader, EPOLLIN | EPOLLEXCLUSIVE);
  const struct {
    const char* name;
    int operation;
    int fd;
    uint32_t events;
    int error;
  } cases[] = {
      {"twice", EPOLL_CTL_ADD, pipe.reader, EPOLLIN, EEXIST},
      {"absent", EPOLL_CTL_MOD, pipe.writer, EPOLLIN, ENOENT},
      {"itself", EPOLL_CTL_ADD, epoll.fd, EPOLLIN, EINVAL},
      {"always ready", EPOLL_CTL_ADD, folder, EPOLLIN, EPERM},
      {"closed", EPOLL_CTL_ADD, -1, EPOLLIN, EBADF},
      {"operation", 9, pipe.writer, EPOLLIN, EINVAL},
      {"change exclusive", EPOLL_CTL_MOD, pipe.reader, EPOLLIN, EINVAL},
      {"exclusive once", EPOLL_CTL_ADD, pipe.writer, EPOLLEXCLUSIVE | EPOLLONESHOT, EINVAL},
      {"exclusive nesting", EPOLL_CTL_ADD, other.fd, EPOLLEXCLUSIVE, EINVAL},
  };
  for (const auto& c : cases) {
    EXPECT_EQ(epoll.control(c.operation, c.fd, c.events), -c.error) << c.name;
  }
}

TEST(Epoll, NestsWithoutLoops) {
  Epoll chain[6];
  const Fd counter(eventfd(0, 0));
  chain[0].add(counter);
  for (int i = 1; i < 5; ++i) EXPECT_EQ(chain[i].add(chain[i - 1].fd), 0) << i;
  EXPECT_EQ(chain[5].add(chain[4].fd), -ELOOP);
  EXPECT_EQ(chain[0].add(chain[2].fd), -ELOOP);
  eventfd_write(counter, 1);
  EXPECT_EQ(chain[4].ready(), Fds{chain[3].fd});
  chain[2].fd.close();
  EXPECT_EQ(events_of(chain[4].fd), 0);
  EXPECT_EQ(events_of(chain[1].fd), POLLIN);
}

TEST(Epoll, TellsEveryExclusiveWatcherWhileNoneSleeps) {
  const Epoll instances[2];
  const Pair pipe = make_pipe();
  for (const Epoll& epoll : instances) epoll.add(pipe.reader, EPOLLIN | EPOLLEXCLUSIVE);
  put(pipe.writer, "x");
  for (const Epoll& epoll : instances) EXPECT_EQ(epoll.ready(), Fds{pipe.reader});
}

TEST(Epoll, WakesForAFileAddedMeanwhile) {
  const Epoll epoll;
  const Fd counter(eventfd(1, 0));
  std::jthread adder([&] {
    usleep(2000);
    epoll.add(counter);
  });
  EXPECT_EQ(epoll.ready(1, kPatienceMs), Fds{counter});
}

TEST(Epoll, KeepsAnEventThatItCouldNotStore) {
  const Epoll epoll;
  const Fd counter(eventfd(1, 0));
  epoll.add(counter, EPOLLIN | EPOLLET);
  EXPECT_EQ(outcome(syscall(SYS_epoll_wait, int{epoll.fd}, nullptr, 1, 0)), -EFAULT);
  EXPECT_EQ(epoll.ready(), Fds{counter});
}

TEST(Poll, MarksEachEntry) {
  const Pair pipe = make_pipe();
  pollfd entries[] = {{-1, POLLIN, 7}, {pipe.reader, POLLIN}, {pipe.writer, POLLOUT}, {999, 0}};
  EXPECT_EQ(poll(entries, 4, -1), 2);
  const short expected[] = {0, 0, POLLOUT, POLLNVAL};
  for (int i = 0; i < 4; ++i) EXPECT_EQ(entries[i].revents, expected[i]) << i;
  EXPECT_EQ(poll(entries, 2, 1), 0);
}

TEST(Select, CountsEachSetAndUpdatesTheTimeout) {
  Pair pair = make_socket_pair();
  fd_set wanted{};
  FD_SET(pair.reader, &wanted);
  fd_set readable = wanted;
  timeval timeout{0, 1000};
  EXPECT_EQ(select(FD_SETSIZE, &readable, nullptr, nullptr, &timeout), 0);
  EXPECT_FALSE(FD_ISSET(pair.reader, &readable));
  EXPECT_EQ(timeout.tv_usec, 0);

  pair.writer.close();
  readable = wanted;
  fd_set writable = wanted;
  fd_set exceptional = wanted;
  EXPECT_EQ(select(pair.reader + 1, &readable, &writable, &exceptional, nullptr), 2);
  EXPECT_FALSE(FD_ISSET(pair.reader, &exceptional));
  exceptional = wanted;
  EXPECT_EQ(select(pair.reader + 1, nullptr, nullptr, &exceptional, &timeout), 0);
  pair.reader.close();
  EXPECT_EQ(outcome(select(FD_SETSIZE, &wanted, nullptr, nullptr, nullptr)), -EBADF);
}

TEST(Waiting, IsInterruptedByASignalThatItsMaskLetsIn) {
  static const sigset_t nothing{};
  static const Epoll epoll;
  static epoll_event event;
  int (*const calls[])() = {
      [] { return ppoll(nullptr, 0, nullptr, &nothing); },
      [] { return ppoll(nullptr, 0, std::data({timespec{}}), &nothing); },
      [] { return pselect(0, nullptr, nullptr, nullptr, nullptr, &nothing); },
      [] { return epoll_pwait(epoll.fd, &event, 1, -1, &nothing); },
  };
  BlockedSignal blocked(SIGUSR1);
  signal(SIGUSR1, [](int) {});
  for (const auto& call : calls) {
    raise(SIGUSR1);
    EXPECT_EQ(outcome(call()), -EINTR) << &call - calls;
    EXPECT_FALSE(blocked.take());
  }
}

long read_count(int fd) {
  eventfd_t count = 0;
  return eventfd_read(fd, &count) < 0 ? -errno : static_cast<long>(count);
}

TEST(Eventfd, Counts) {
  const Fd counter(eventfd(2, EFD_NONBLOCK));
  eventfd_write(counter, 3);
  EXPECT_EQ(get(counter, 7), error_text(EINVAL));
  EXPECT_EQ(read_count(counter), 5);
  EXPECT_EQ(read_count(counter), -EAGAIN);
  EXPECT_EQ(outcome(eventfd_write(counter, UINT64_MAX)), -EINVAL);
  EXPECT_EQ(eventfd_write(counter, UINT64_MAX - 1), 0);
  EXPECT_EQ(events_of(counter), POLLIN);
  EXPECT_EQ(outcome(eventfd_write(counter, 1)), -EAGAIN);

  const Fd semaphore(eventfd(2, EFD_NONBLOCK | EFD_SEMAPHORE));
  for (const long expected : {1, 1, -EAGAIN}) EXPECT_EQ(read_count(semaphore), expected);
}

TEST(Timerfd, CountsThePeriodsThatHavePassed) {
  const Fd timer(timerfd_create(CLOCK_REALTIME, TFD_NONBLOCK));
  EXPECT_EQ(read_count(timer), -EAGAIN);
  itimerspec setting{{1000, 0}, {time(nullptr) - 2500, 0}};
  ASSERT_EQ(timerfd_settime(timer, TFD_TIMER_ABSTIME, &setting, nullptr), 0);
  EXPECT_EQ(await(timer, POLLIN), POLLIN);
  EXPECT_EQ(read_count(timer), 3);
  ASSERT_EQ(timerfd_settime(timer, 0, std::data({itimerspec{{}, {0, 1000}}}), &setting), 0);
  EXPECT_NEAR(setting.it_value.tv_sec, 500, 100);
  EXPECT_EQ(await(timer, POLLIN), POLLIN);
  EXPECT_EQ(read_count(timer), 1);
  ASSERT_EQ(timerfd_gettime(timer, &setting), 0);
  EXPECT_EQ(setting.it_value.tv_nsec, 0);
}

TEST(Signalfd, ReadsABlockedSignalEvenIfItIsIgnored) {
  const BlockedSignal blocked(SIGURG);
  signal(SIGURG, SIG_IGN);
  const Fd signals(signalfd(-1, &blocked.set, SFD_NONBLOCK));
  const Epoll epoll;
  epoll.add(signals);
  const pid_t parent = getpid();
  const pid_t sender = spawn([&] { return sigqueue(parent, SIGURG, {.sival_int = 42}); });
  EXPECT_EQ(epoll.ready(1, kPatienceMs), Fds{signals});
  signalfd_siginfo records[2];
  ASSERT_EQ(read(signals, records, sizeof records), sizeof records[0]);
  EXPECT_EQ(records[0].ssi_signo, SIGURG);
  EXPECT_EQ(records[0].ssi_pid, sender);
  EXPECT_EQ(records[0].ssi_int, 42);
  EXPECT_EQ(get(signals, sizeof records), error_text(EAGAIN));
  EXPECT_EQ(reap(sender), 0);
}

}  // namespace
}  // namespace streams
