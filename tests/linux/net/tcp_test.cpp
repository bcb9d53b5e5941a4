#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/resource.h>

#include <random>
#include <thread>

#include "net/sockets.h"

namespace streams {
namespace {

constexpr int kEnded = POLLIN | POLLOUT | POLLRDHUP;
constexpr int kClosed = kEnded | POLLHUP;

// The reader is the server's end.
Pair make_connection(int listener) {
  Fd client = connected_socket(name_of(listener));
  return {accept_from(listener), std::move(client)};
}
Pair make_connection() { return make_connection(make_listener()); }

Fd make_socket(int flags = 0) { return Fd(socket(AF_INET, SOCK_STREAM | flags, 0)); }

TEST(Tcp, NamesBothEnds) {
  const struct {
    const char* bound;
    const char* dialled;
    const char* client_as_the_server_sees_it;
  } cases[] = {
      {"127.0.0.1", "127.0.0.1", "127.0.0.1"},
      {"127.0.0.9", "127.0.0.9", "127.0.0.1"},
      {"127.0.0.1", "0.0.0.0", "127.0.0.1"},
      {"127.0.0.1", "::ffff:127.0.0.1", "127.0.0.1"},
      {"::ffff:127.0.0.1", "127.0.0.1", "::ffff:127.0.0.1"},
      {"::1", "::1", "::1"},
      {"::1", "::", "::1"},
  };
  for (const auto& c : cases) {
    const Fd listener = make_listener(Address::of(c.bound));
    const Fd client = connected_socket(Address::of(c.dialled, name_of(listener).port()));
    const Fd server = accept_from(listener);
    EXPECT_EQ(peer_of(server).host(), c.client_as_the_server_sees_it) << c.dialled;
    EXPECT_EQ(peer_of(server).port(), name_of(client).port());
    EXPECT_EQ(name_of(server).host(), c.bound);
  }
}

TEST(Tcp, RefusesWhatAnIdleSocketCannotDo) {
  const Fd idle = make_socket();
  EXPECT_EQ(events_of(idle), POLLOUT | POLLHUP);
  EXPECT_EQ(receive(idle), error_text(ENOTCONN));
  EXPECT_EQ(send_text(idle, "x"), -EPIPE);
  EXPECT_EQ(outcome(accept_from(idle)), -EINVAL);
  EXPECT_EQ(outcome(shutdown(idle, SHUT_WR)), -ENOTCONN);
  EXPECT_EQ(bind_to(idle, Address::of("::1")), -EAFNOSUPPORT);
  EXPECT_EQ(bind_to(idle, Address::of("127.0.0.1")), 0);
  EXPECT_EQ(bind_to(idle, Address::of("127.0.0.1")), -EINVAL);
}

TEST(Tcp, ConnectsWithoutBlocking) {
  const Fd listener = bound_socket(SOCK_STREAM);
  const Address address = name_of(listener);
  const Fd client = make_socket(SOCK_NONBLOCK);
  EXPECT_EQ(connect_to(client, address), -EINPROGRESS);
  EXPECT_EQ(await(client, POLLOUT), kClosed | POLLERR);
  EXPECT_EQ(option(client, SOL_SOCKET, SO_ERROR), ECONNREFUSED);
  EXPECT_EQ(option(client, SOL_SOCKET, SO_ERROR), 0);
  EXPECT_EQ(connect_to(client, address), -ECONNABORTED);

  listen(listener, 1);
  EXPECT_EQ(connect_to(client, address), -EINPROGRESS);
  EXPECT_EQ(await(client, POLLOUT), POLLOUT);
  EXPECT_EQ(connect_to(client, address), 0);
  EXPECT_EQ(connect_to(client, address), -EISCONN);
}

TEST(Tcp, TriesAgainWhenTheBacklogIsFull) {
  const Fd listener = make_listener(Address::of("127.0.0.1"), 0);
  const Fd first = connected_socket(name_of(listener));
  await(listener, POLLIN);
  const Fd second = make_socket(SOCK_NONBLOCK);
  EXPECT_EQ(connect_to(second, name_of(listener)), -EINPROGRESS);
  EXPECT_EQ(connect_to(second, name_of(listener)), -EALREADY);
  EXPECT_EQ(send_text(second, "x"), -EAGAIN);
  EXPECT_EQ(events_of(second), 0);
  const Fd accepted = accept_from(listener);
  EXPECT_EQ(await(second, POLLOUT), POLLOUT);
}

TEST(Tcp, KeepsAConnectionWhenOutOfDescriptors) {
  const Fd listener = make_listener();
  const Fd client = connected_socket(name_of(listener));
  EXPECT_EQ(reap(spawn([&] {
              const rlimit none{};
              setrlimit(RLIMIT_NOFILE, &none);
              return -outcome(accept_from(listener));
            })),
            EMFILE);
  EXPECT_EQ(await(listener, POLLIN), POLLIN);
}

TEST(Tcp, ClosesOneDirectionAtATime) {
  const Pair pair = make_connection();
  put(pair.writer, "request");
  shutdown(pair.writer, SHUT_WR);
  EXPECT_EQ(await(pair.reader, POLLRDHUP), kEnded);
  EXPECT_EQ(read_to_end(pair.reader), "request");
  BlockedSignal broken(SIGPIPE);
  EXPECT_EQ(put(pair.writer, "x"), -EPIPE);
  EXPECT_TRUE(broken.take());
  put(pair.reader, "reply");
  shutdown(pair.reader, SHUT_WR);
  EXPECT_EQ(await(pair.writer, POLLRDHUP), kClosed);
  EXPECT_EQ(read_to_end(pair.writer), "reply");
  EXPECT_EQ(outcome(shutdown(pair.writer, SHUT_RDWR)), -ENOTCONN);
}

TEST(Tcp, LetsOneWriteThroughAfterThePeerCloses) {
  Pair pair = make_connection();
  pair.reader.close();
  EXPECT_EQ(await(pair.writer, POLLIN), kEnded);
  EXPECT_EQ(send_text(pair.writer, "x"), 1);
  EXPECT_EQ(await(pair.writer, 0), kClosed | POLLERR);
  EXPECT_EQ(receive(pair.writer), "");
  EXPECT_EQ(send_text(pair.writer, "x"), -EPIPE);
}

TEST(Tcp, Resets) {
  const struct {
    const char* name;
    void (*prepare)(const Pair&);
  } cases[] = {
      {"unread data",
       [](const Pair& pair) {
         put(pair.writer, "unread");
         await(pair.reader, POLLIN);
       }},
      {"zero linger",
       [](const Pair& pair) {
         set_option(pair.reader, SOL_SOCKET, SO_LINGER, linger{1, 0});
       }},
  };
  for (const auto& c : cases) {
    Pair pair = make_connection();
    put(pair.reader, "early");
    await(pair.writer, POLLIN);
    c.prepare(pair);
    pair.reader.close();
    EXPECT_EQ(await(pair.writer, 0), kClosed | POLLERR) << c.name;
    EXPECT_EQ(receive(pair.writer), "early") << c.name;
    EXPECT_EQ(receive(pair.writer), error_text(ECONNRESET)) << c.name;
    EXPECT_EQ(receive(pair.writer), "") << c.name;
    EXPECT_EQ(send_text(pair.writer, "x"), -EPIPE) << c.name;
  }
}

TEST(Tcp, ShuttingAListenerDownResetsItsQueueAndWakesAccept) {
  const Fd listener = make_listener();
  std::jthread acceptor([&] { EXPECT_EQ(outcome(accept_from(listener)), -EINVAL); });
  usleep(2000);
  EXPECT_EQ(shutdown(listener, SHUT_RD), 0);
  acceptor.join();

  EXPECT_EQ(listen(listener, 1), 0);
  const Fd client = connected_socket(name_of(listener));
  await(listener, POLLIN);
  shutdown(listener, SHUT_RDWR);
  EXPECT_EQ(receive(client), error_text(ECONNRESET));
}

TEST(Tcp, CarriesMoreThanItHoldsAndFinishesAfterClose) {
  Pair pair = make_connection();
  const std::string text = pattern(12'000'000);
  std::jthread writer([&] {
    EXPECT_EQ(put(pair.writer, text), text.size());
    pair.writer.close();
  });
  EXPECT_TRUE(read_to_end(pair.reader, 33'333) == text);
}

TEST(Tcp, RaisesAnEdgeWhenAFullBufferDrains) {
  const Pair pair = make_connection();
  fcntl(pair.writer, F_SETFL, O_NONBLOCK);
  const Fd epoll(epoll_create1(0));
  epoll_event event{EPOLLOUT | EPOLLET};
  epoll_ctl(epoll, EPOLL_CTL_ADD, pair.writer, &event);
  EXPECT_EQ(epoll_wait(epoll, &event, 1, 0), 1);
  put(pair.writer, "x");
  EXPECT_EQ(receive(pair.reader), "x");
  EXPECT_EQ(epoll_wait(epoll, &event, 1, 0), 0);
  const size_t total = fill(pair.writer, 100'000);
  EXPECT_EQ(receive(pair.reader, MSG_WAITALL, total).size(), total);
  EXPECT_EQ(epoll_wait(epoll, &event, 1, kPatienceMs), 1);
}

TEST(Tcp, HonoursReceiveFlags) {
  const Pair pair = make_connection();
  EXPECT_EQ(receive(pair.reader, MSG_DONTWAIT), error_text(EAGAIN));
  put(pair.writer, "abcdef");
  EXPECT_EQ(receive(pair.reader, MSG_PEEK), "abcdef");
  EXPECT_EQ(ioctl_number(pair.reader, FIONREAD), 6);
  EXPECT_EQ(recv(pair.reader, nullptr, 2, MSG_TRUNC), 2);
  std::jthread writer([&] {
    usleep(2000);
    put(pair.writer, "ghi");
  });
  EXPECT_EQ(receive(pair.reader, MSG_WAITALL, 6), "cdefgh");
  set_option(pair.reader, SOL_SOCKET, SO_RCVLOWAT, 2);
  EXPECT_EQ(events_of(pair.reader), POLLOUT);
  set_option(pair.reader, SOL_SOCKET, SO_RCVTIMEO, timeval{0, 4000});
  EXPECT_EQ(receive(pair.reader), "i");
  EXPECT_EQ(receive(pair.reader), error_text(EAGAIN));
}

TEST(Tcp, TellsHowMuchIsLeftIfAsked) {
  const Pair pair = make_connection();
  set_option(pair.reader, SOL_TCP, TCP_INQ);
  put(pair.writer, "abcdef");
  shutdown(pair.writer, SHUT_WR);
  await(pair.reader, POLLRDHUP);
  for (const auto& [text, least] : {std::pair{"abcd", 2}, {"ef", 1}}) {
    Message message("....", 100);
    EXPECT_EQ(message.receive(pair.reader), text);
    EXPECT_GE(message.attached<int>(SOL_TCP, TCP_CM_INQ), least);
  }
}

TEST(Streams, KeepEveryByteInOrderUnderRandomSizes) {
  const std::string text = pattern(3'000'000);
  std::mt19937 random(1);
  const auto any_size = [&] { return 1 + random() % (1U << random() % 18); };
  for (const Pair& pair : {make_connection(), make_socket_pair(), make_pipe()}) {
    fcntl(pair.writer, F_SETFL, O_NONBLOCK);
    size_t sent = 0;
    for (size_t received = 0; received < text.size();) {
      if (sent < text.size() && (sent == received || random() % 2 == 0)) {
        sent += std::max(put(pair.writer, text.substr(sent, any_size())), 0L);
        continue;
      }
      const std::string piece = get(pair.reader, any_size());
      ASSERT_EQ(text.compare(received, piece.size(), piece), 0) << received;
      received += piece.size();
    }
  }
}

TEST(Tcp, DeliversUrgentData) {
  const Pair pair = make_connection();
  BlockedSignal urgent(SIGURG);
  fcntl(pair.reader, F_SETOWN, getpid());
  set_option(pair.writer, SOL_TCP, TCP_NODELAY);
  EXPECT_EQ(receive(pair.reader, MSG_OOB), error_text(EINVAL));
  send_text(pair.writer, "ab!", MSG_OOB);
  put(pair.writer, "cd");
  shutdown(pair.writer, SHUT_WR);
  EXPECT_EQ(await(pair.reader, POLLRDHUP), kEnded | POLLPRI);
  EXPECT_TRUE(urgent.take());
  EXPECT_EQ(ioctl_number(pair.reader, FIONREAD), 2);
  EXPECT_EQ(receive(pair.reader), "ab");
  EXPECT_EQ(sockatmark(pair.reader), 1);
  EXPECT_EQ(receive(pair.reader, MSG_OOB), "!");
  EXPECT_EQ(receive(pair.reader, MSG_OOB), error_text(EINVAL));
  EXPECT_EQ(receive(pair.reader), "cd");
}

TEST(Tcp, SharesPortsOnlyAsAsked) {
  const struct {
    const char* first;
    const char* second;
    int level;
    int option;
    bool first_listens;
    int result;
  } cases[] = {
      {"127.0.0.1", "127.0.0.1", SOL_SOCKET, SO_KEEPALIVE, false, -EADDRINUSE},
      {"127.0.0.1", "127.0.0.2", SOL_SOCKET, SO_KEEPALIVE, true, 0},
      {"127.0.0.1", "0.0.0.0", SOL_SOCKET, SO_KEEPALIVE, false, -EADDRINUSE},
      {"127.0.0.1", "::", SOL_SOCKET, SO_KEEPALIVE, false, -EADDRINUSE},
      {"127.0.0.1", "::", SOL_IPV6, IPV6_V6ONLY, true, 0},
      {"127.0.0.1", "127.0.0.1", SOL_SOCKET, SO_REUSEADDR, false, 0},
      {"127.0.0.1", "127.0.0.1", SOL_SOCKET, SO_REUSEADDR, true, -EADDRINUSE},
      {"127.0.0.1", "127.0.0.1", SOL_SOCKET, SO_REUSEPORT, true, 0},
  };
  for (const auto& c : cases) {
    const Fd first = make_socket();
    const Fd second(socket(Address::of(c.second).family(), SOCK_STREAM, 0));
    for (const int fd : {int{first}, int{second}}) set_option(fd, c.level, c.option);
    bind_to(first, Address::of(c.first));
    if (c.first_listens) listen(first, 1);
    EXPECT_EQ(bind_to(second, Address::of(c.second, name_of(first).port())), c.result)
        << &c - cases;
  }
}

TEST(Tcp, HoldsAPortInTimeWait) {
  for (const int reuses : {0, 1}) {
    Fd listener = make_socket();
    set_option(listener, SOL_SOCKET, SO_REUSEADDR, reuses);
    bind_to(listener, Address::of("127.0.0.1"));
    listen(listener, 1);
    const Address address = name_of(listener);
    Pair pair = make_connection(listener);
    listener.close();
    pair.reader.close();
    EXPECT_EQ(receive(pair.writer), "");
    pair.writer.close();
    const Fd successor = make_socket();
    set_option(successor, SOL_SOCKET, SO_REUSEADDR);
    EXPECT_EQ(bind_to(successor, address), reuses == 1 ? 0 : -EADDRINUSE);
  }
}

TEST(Tcp, ConnectsToItself) {
  const Fd fd = bound_socket(SOCK_STREAM);
  EXPECT_EQ(connect_to(fd, name_of(fd)), 0);
  put(fd, "echo");
  shutdown(fd, SHUT_WR);
  EXPECT_EQ(read_to_end(fd), "echo");
}

TEST(Tcp, PassesOptionsToAcceptedSockets) {
  const struct {
    int level;
    int name;
    int given;
    int read_back;
  } cases[] = {
      {SOL_SOCKET, SO_KEEPALIVE, 5, 1},      {SOL_SOCKET, SO_SNDBUF, 1, 4608},
      {SOL_SOCKET, SO_RCVBUF, 9000, 18'000}, {SOL_TCP, TCP_NODELAY, 1, 1},
      {SOL_TCP, TCP_KEEPIDLE, 15, 15},       {SOL_TCP, TCP_USER_TIMEOUT, 900, 900},
  };
  const Fd listener = make_listener();
  for (const auto& c : cases)
    EXPECT_EQ(set_option(listener, c.level, c.name, c.given), 0) << c.name;
  const Pair pair = make_connection(listener);
  for (const auto& c : cases)
    EXPECT_EQ(option(pair.reader, c.level, c.name), c.read_back) << c.name;
  EXPECT_EQ(option<tcp_info>(pair.reader, SOL_TCP, TCP_INFO).tcpi_state, TCP_ESTABLISHED);
  EXPECT_EQ(option(listener, SOL_SOCKET, SO_ACCEPTCONN), 1);
  EXPECT_EQ(set_option(listener, SOL_TCP, TCP_KEEPCNT, 0), -EINVAL);
  EXPECT_EQ(set_option(listener, SOL_TCP, 999), -ENOPROTOOPT);
  EXPECT_EQ(set_option(listener, SOL_SOCKET, SO_REUSEADDR, 'x'), -EINVAL);
}

}  // namespace
}  // namespace streams
