#include <sys/stat.h>
#include <sys/un.h>

#include <array>
#include <thread>

#include "net/sockets.h"

namespace streams {
namespace {

Address named(const std::string& name) {
  Address address;
  address.storage.ss_family = AF_UNIX;
  name.copy(reinterpret_cast<sockaddr_un&>(address.storage).sun_path, name.size());
  address.size = sizeof(sa_family_t) + name.size();
  return address;
}

// Binding to this picks an unused abstract name.
Address automatic() { return named(""); }

long pass_file(int socket, int file, const std::string& text = "f") {
  Message message(text);
  message.attach(SOL_SOCKET, SCM_RIGHTS, file);
  return message.send(socket);
}

TEST(Unix, BindsToAPathThatOutlivesIt) {
  const TemporaryName name;
  const Address address = named(name.path);
  const Fd client(socket(AF_UNIX, SOCK_STREAM, 0));
  EXPECT_EQ(connect_to(client, address), -ENOENT);
  Fd listener = bound_socket(SOCK_STREAM, address);
  EXPECT_EQ(connect_to(client, address), -ECONNREFUSED);
  listen(listener, 1);
  EXPECT_EQ(connect_to(Fd(socket(AF_UNIX, SOCK_DGRAM, 0)), address), -EPROTOTYPE);
  EXPECT_EQ(connect_to(client, address), 0);
  EXPECT_EQ(connect_to(client, address), -EISCONN);
  EXPECT_EQ(peer_of(client).bytes(), address.bytes() + '\0');
  EXPECT_EQ(name_of(client).size, sizeof(sa_family_t));

  listener.close();
  EXPECT_EQ(receive(client), error_text(ECONNRESET));
  const Fd successor(socket(AF_UNIX, SOCK_STREAM, 0));
  EXPECT_EQ(connect_to(successor, address), -ECONNREFUSED);
  EXPECT_EQ(bind_to(successor, address), -EADDRINUSE);
}

TEST(Unix, FreesAnAbstractNameAtClose) {
  Fd first = bound_socket(SOCK_DGRAM, automatic());
  const Address address = name_of(first);
  EXPECT_EQ(address.size, sizeof(sa_family_t) + 6);
  const Fd second(socket(AF_UNIX, SOCK_DGRAM, 0));
  EXPECT_EQ(bind_to(second, address), -EADDRINUSE);
  first.close();
  EXPECT_EQ(bind_to(second, address), 0);
}

TEST(Unix, ConnectWaitsForRoomInTheBacklog) {
  const Fd listener = make_listener(automatic(), 0);
  const Address address = name_of(listener);
  const Fd first = connected_socket(address);
  EXPECT_EQ(connect_to(Fd(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0)), address), -EAGAIN);
  const pid_t client = spawn([&] { return put(connected_socket(address), "x"); });
  usleep(2000);
  accept_from(listener);
  const Fd server = accept_from(listener);
  EXPECT_EQ(option<ucred>(server, SOL_SOCKET, SO_PEERCRED).pid, client);
  EXPECT_EQ(read_to_end(server), "x");
  EXPECT_EQ(reap(client), 1);
}

TEST(Unix, KeepsBoundariesByType) {
  const struct {
    int type;
    const char* first;
    const char* second;
  } cases[] = {{SOCK_STREAM, "ab", "cde"}, {SOCK_DGRAM, "ab", "de"}, {SOCK_SEQPACKET, "ab", "de"}};
  for (const auto& c : cases) {
    const Pair pair = make_socket_pair(c.type);
    put(pair.writer, "abc");
    put(pair.writer, "de");
    EXPECT_EQ(receive(pair.reader, MSG_PEEK, 3), "abc");
    Message message("..");
    EXPECT_EQ(message.receive(pair.reader), c.first);
    EXPECT_EQ(message.header.msg_flags, c.type == SOCK_STREAM ? 0 : MSG_TRUNC);
    EXPECT_EQ(receive(pair.reader), c.second);
  }
}

TEST(Unix, ReportsAClosedPeerByType) {
  const struct {
    int type;
    int events;
    std::string received;
    int first_send;
    int second_send;
  } cases[] = {
      {SOCK_STREAM, POLLIN | POLLOUT | POLLHUP | POLLRDHUP, "", -EPIPE, -EPIPE},
      {SOCK_SEQPACKET, POLLIN | POLLOUT | POLLHUP | POLLRDHUP, "", -EPIPE, -EPIPE},
      {SOCK_DGRAM, POLLOUT, error_text(EAGAIN), -ECONNREFUSED, -ENOTCONN},
  };
  for (const auto& c : cases) {
    Pair pair = make_socket_pair(c.type | SOCK_NONBLOCK);
    pair.reader.close();
    EXPECT_EQ(events_of(pair.writer), c.events) << c.type;
    EXPECT_EQ(receive(pair.writer), c.received) << c.type;
    EXPECT_EQ(send_text(pair.writer, "x"), c.first_send) << c.type;
    EXPECT_EQ(send_text(pair.writer, "x"), c.second_send) << c.type;
  }
}

TEST(Unix, ShutsDownBothEndsOfADirection) {
  const Pair pair = make_socket_pair();
  put(pair.writer, "sent");
  shutdown(pair.reader, SHUT_RD);
  EXPECT_EQ(send_text(pair.writer, "x"), -EPIPE);
  EXPECT_EQ(read_to_end(pair.reader), "sent");
  EXPECT_EQ(put(pair.reader, "back"), 4);
  EXPECT_EQ(events_of(pair.writer), POLLIN | POLLOUT);
}

TEST(Unix, PushesBackUntilMostOfTheBufferIsRead) {
  const Pair pair = make_socket_pair(SOCK_STREAM | SOCK_NONBLOCK);
  const size_t total = fill(pair.writer, 1);
  EXPECT_LT(total, 1000);
  receive(pair.reader, 0, total / 2);
  EXPECT_EQ(events_of(pair.writer), 0);
  receive(pair.reader, 0, total / 3);
  EXPECT_EQ(events_of(pair.writer), POLLOUT);
}

TEST(Unix, CarriesMoreThanItHolds) {
  Pair pair = make_socket_pair();
  const std::string text = pattern(2'000'000);
  std::jthread writer([&] { EXPECT_EQ(put(pair.writer, text), text.size()); });
  EXPECT_TRUE(receive(pair.reader, MSG_WAITALL, text.size()) == text);
}

TEST(Unix, AddressesDatagrams) {
  const Fd server = bound_socket(SOCK_DGRAM, automatic());
  const Fd client = bound_socket(SOCK_DGRAM, automatic());
  EXPECT_EQ(send_text(client, "x"), -ENOTCONN);
  EXPECT_EQ(send_to(client, std::string(5'000'000, 'x'), name_of(server)), -EMSGSIZE);
  EXPECT_EQ(send_to(client, "", name_of(server)), 0);
  Address source;
  EXPECT_EQ(recvfrom(server, nullptr, 0, 0, source.raw(), &source.size), 0);
  EXPECT_EQ(source.bytes(), name_of(client).bytes());
  EXPECT_EQ(connect_to(server, name_of(server)), 0);
  EXPECT_EQ(send_to(client, "x", name_of(server)), -EPERM);
}

TEST(Unix, TellsADatagramPeerThatDisconnectingLostItsData) {
  const Pair pair = make_socket_pair(SOCK_DGRAM);
  put(pair.writer, "unread");
  EXPECT_EQ(connect_to(pair.reader, Address{}), 0);
  EXPECT_EQ(events_of(pair.reader), POLLOUT);
  EXPECT_EQ(option(pair.writer, SOL_SOCKET, SO_ERROR), ECONNRESET);
}

TEST(Unix, PassesFiles) {
  const Pair sockets = make_socket_pair();
  Pair pipe = make_pipe();
  put(sockets.writer, "a");
  pass_file(sockets.writer, pipe.writer, "b");
  put(sockets.writer, "c");
  pipe.writer.close();
  EXPECT_EQ(events_of(pipe.reader), 0);

  Message message("....", 100);
  EXPECT_EQ(message.receive(sockets.reader, MSG_CMSG_CLOEXEC), "ab");
  EXPECT_EQ(message.header.msg_controllen, CMSG_SPACE(sizeof(int)));
  Fd passed(message.attached<int>(SOL_SOCKET, SCM_RIGHTS));
  EXPECT_EQ(fcntl(passed, F_GETFD), FD_CLOEXEC);
  put(passed, "through");
  passed.close();
  EXPECT_EQ(read_to_end(pipe.reader), "through");
  EXPECT_EQ(pass_file(sockets.writer, -1), -EBADF);
}

TEST(Unix, ClosesFilesThatFindNoRoom) {
  const Pair sockets = make_socket_pair();
  Pair pipe = make_pipe();
  Message sent("x");
  sent.attach(SOL_SOCKET, SCM_RIGHTS, std::array<int, 2>{pipe.reader, pipe.writer});
  sent.send(sockets.writer);
  pipe.writer.close();
  Message received(".", CMSG_LEN(sizeof(int)));
  EXPECT_EQ(received.receive(sockets.reader), "x");
  EXPECT_EQ(received.header.msg_flags, MSG_CTRUNC);
  EXPECT_EQ(get(Fd(received.attached<int>(SOL_SOCKET, SCM_RIGHTS))), "");
}

TEST(Unix, ClosesALongChainOfSocketsInFlight) {
  Pair pipe = make_pipe();
  Fd last = std::move(pipe.writer);
  for (int i = 0; i < 900; ++i) {
    Pair pair = make_socket_pair();
    ASSERT_EQ(pass_file(pair.writer, last), 1);
    last = std::move(pair.reader);
  }
  last.close();
  EXPECT_EQ(await(pipe.reader, POLLIN), POLLHUP);
}

TEST(Unix, CollectsASocketThatOnlyItselfHolds) {
  Pair pipe = make_pipe();
  Pair pair = make_socket_pair();
  pass_file(pair.writer, pipe.writer);
  pass_file(pair.writer, pair.reader);
  pipe.writer.close();
  pair.reader.close();
  pair.writer.close();
  EXPECT_EQ(await(pipe.reader, POLLIN), POLLHUP);
}

TEST(Unix, TellsWhoWroteAndKeepsWritersApart) {
  const Pair pair = make_socket_pair();
  set_option(pair.reader, SOL_SOCKET, SO_PASSCRED);
  const pid_t child = spawn([&] { return put(pair.writer, "child"); });
  reap(child);
  put(pair.writer, "parent");
  for (const auto& [text, pid] : {std::pair{"child", child}, {"parent", getpid()}}) {
    Message message(std::string(20, '.'), 100);
    EXPECT_EQ(message.receive(pair.reader), text);
    EXPECT_EQ(message.attached<ucred>(SOL_SOCKET, SCM_CREDENTIALS).pid, pid);
  }
}

}  // namespace
}  // namespace streams
