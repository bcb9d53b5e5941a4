// UDP, netlink, and the other ways to ask about the network.

#include <ifaddrs.h>
#include <linux/errqueue.h>
#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>

#include <set>

#include "net/sockets.h"

namespace streams {
namespace {

// It keeps its port taken and accepts nothing from others.
Fd make_deaf_socket() {
  Fd fd = bound_socket(SOCK_DGRAM);
  connect_to(fd, name_of(fd));
  return fd;
}

TEST(Socket, RefusesWhatDoesNotExist) {
  const struct {
    int family;
    int type;
    int protocol;
    int error;
  } cases[] = {
      {-1, SOCK_STREAM, 0, EAFNOSUPPORT},
      {AF_INET, 15, 0, EINVAL},
      {AF_INET, SOCK_STREAM | 0x100, 0, EINVAL},
      {AF_INET, SOCK_STREAM, IPPROTO_UDP, EPROTONOSUPPORT},
      {AF_INET6, SOCK_RDM, 0, ESOCKTNOSUPPORT},
      {AF_UNIX, SOCK_STREAM, IPPROTO_TCP, EPROTONOSUPPORT},
      {AF_NETLINK, SOCK_STREAM, 0, ESOCKTNOSUPPORT},
  };
  for (const auto& c : cases) {
    EXPECT_EQ(outcome(socket(c.family, c.type, c.protocol)), -c.error) << &c - cases;
  }
  EXPECT_EQ(outcome(listen(make_pipe().reader, 1)), -ENOTSOCK);
}

TEST(Udp, DeliversWholeDatagramsWithTheirSource) {
  const struct {
    const char* host;
    size_t size_max;
  } cases[] = {{"127.0.0.1", 65'507}, {"::ffff:127.0.0.1", 65'507}, {"::1", 65'527}};
  for (const auto& c : cases) {
    const Fd server = bound_socket(SOCK_DGRAM, Address::of(c.host));
    const Fd client(socket(name_of(server).family(), SOCK_DGRAM, 0));
    EXPECT_EQ(send_text(client, "x"), -EDESTADDRREQ);
    EXPECT_EQ(send_to(client, pattern(c.size_max + 1), name_of(server)), -EMSGSIZE);
    EXPECT_EQ(send_to(client, pattern(c.size_max), name_of(server)), c.size_max);
    await(server, POLLIN);
    EXPECT_EQ(ioctl_number(server, FIONREAD), c.size_max);
    Address source;
    char first = 0;
    EXPECT_EQ(recvfrom(server, &first, 1, MSG_TRUNC, source.raw(), &source.size), c.size_max);
    EXPECT_EQ(source.host(), c.host);
    EXPECT_EQ(source.port(), name_of(client).port());
    EXPECT_EQ(events_of(server), POLLOUT);
  }
}

TEST(Udp, ReportsARefusalOnlyIfConnected) {
  const Fd deaf = make_deaf_socket();
  const Fd client = bound_socket(SOCK_DGRAM);
  EXPECT_EQ(send_to(client, "x", name_of(deaf)), 1);
  EXPECT_EQ(events_of(client), POLLOUT);
  connect_to(client, name_of(deaf));
  EXPECT_EQ(send_text(client, "x"), 1);
  EXPECT_EQ(await(client, 0), POLLOUT | POLLERR);
  EXPECT_EQ(send_text(client, "x"), -ECONNREFUSED);
  EXPECT_EQ(send_text(client, "x"), 1);
  EXPECT_EQ(receive(client), error_text(ECONNREFUSED));
}

TEST(Udp, QueuesErrorsIfAsked) {
  const Fd deaf = make_deaf_socket();
  const Fd client = bound_socket(SOCK_DGRAM);
  set_option(client, SOL_IP, IP_RECVERR);
  send_to(client, "lost", name_of(deaf));
  await(client, 0);
  Message message("......", 100);
  EXPECT_EQ(message.receive(client, MSG_ERRQUEUE), "lost");
  EXPECT_EQ(message.attached<sock_extended_err>(SOL_IP, IP_RECVERR).ee_errno, ECONNREFUSED);
  EXPECT_EQ(events_of(client), POLLOUT);
}

TEST(Udp, ForgetsItsAddressWhenDisconnected) {
  const Fd deaf = make_deaf_socket();
  const Fd client = connected_socket(name_of(deaf), SOCK_DGRAM);
  EXPECT_EQ(name_of(client).host(), "127.0.0.1");
  EXPECT_EQ(connect_to(client, Address{}), 0);
  EXPECT_EQ(name_of(client).bytes(), Address::of("0.0.0.0").bytes());
}

TEST(Udp, DropsWhatFindsNoRoom) {
  const Fd server = bound_socket(SOCK_DGRAM | SOCK_NONBLOCK);
  set_option(server, SOL_SOCKET, SO_RCVBUF, 4096);
  const Fd client = connected_socket(name_of(server), SOCK_DGRAM);
  for (int i = 0; i < 100; ++i) EXPECT_EQ(send_text(client, "x"), 1);
  await(server, POLLIN);
  EXPECT_LT(read_to_end(server).size(), 50);
}

TEST(Udp, CarriesControlMessages) {
  const Fd server = bound_socket(SOCK_DGRAM, Address::of("127.0.0.3"));
  for (const int name : {IP_PKTINFO, IP_RECVTTL}) set_option(server, SOL_IP, name);
  Message sent("x");
  sent.attach(SOL_IP, IP_TTL, 9);
  EXPECT_EQ(sent.send(connected_socket(name_of(server), SOCK_DGRAM)), 1);
  Message received(".", 200);
  EXPECT_EQ(received.receive(server), "x");
  EXPECT_EQ(received.attached<int>(SOL_IP, IP_TTL), 9);
  EXPECT_STREQ(inet_ntoa(received.attached<in_pktinfo>(SOL_IP, IP_PKTINFO).ipi_addr), "127.0.0.3");
}

TEST(Udp, RaisesAWritableEdgeAfterEachSend) {
  const Fd fd = make_deaf_socket();
  const Fd epoll(epoll_create1(0));
  epoll_event event{EPOLLOUT | EPOLLET};
  epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event);
  EXPECT_EQ(epoll_wait(epoll, &event, 1, 0), 1);
  EXPECT_EQ(epoll_wait(epoll, &event, 1, 0), 0);
  send_text(fd, "x");
  EXPECT_EQ(epoll_wait(epoll, &event, 1, kPatienceMs), 1);
}

// Bound to `address`, which other such sockets may share.
Fd make_sharing_socket(const Address& address) {
  Fd fd(socket(AF_INET, SOCK_DGRAM, 0));
  set_option(fd, SOL_SOCKET, SO_REUSEADDR);
  EXPECT_EQ(bind_to(fd, address), 0);
  return fd;
}

TEST(Udp, BroadcastsToEveryListenerIfAllowed) {
  const Fd first = make_sharing_socket(Address::of("127.255.255.255"));
  const Fd second = make_sharing_socket(name_of(first));
  const Fd sender = bound_socket(SOCK_DGRAM);
  EXPECT_EQ(send_to(sender, "all", name_of(first)), -EACCES);
  set_option(sender, SOL_SOCKET, SO_BROADCAST);
  EXPECT_EQ(send_to(sender, "all", name_of(first)), 3);
  EXPECT_EQ(receive(first), "all");
  EXPECT_EQ(receive(second), "all");
}

// The group is joined and reached on loopback alone.
TEST(Udp, MulticastsWhileSomeoneHasJoined) {
  const Fd member = make_sharing_socket(Address::of("239.255.77.77"));
  const Fd bystander = make_sharing_socket(name_of(member));
  const ip_mreq group{{inet_addr("239.255.77.77")}, {htonl(INADDR_LOOPBACK)}};
  const Fd sender = bound_socket(SOCK_DGRAM);
  ASSERT_EQ(set_option(sender, SOL_IP, IP_MULTICAST_IF, group.imr_interface), 0);
  EXPECT_EQ(set_option(member, SOL_IP, IP_DROP_MEMBERSHIP, group), -EADDRNOTAVAIL);
  EXPECT_EQ(set_option(member, SOL_IP, IP_ADD_MEMBERSHIP, group), 0);
  EXPECT_EQ(set_option(member, SOL_IP, IP_ADD_MEMBERSHIP, group), -EADDRINUSE);
  EXPECT_EQ(send_to(sender, "group", name_of(member)), 5);
  EXPECT_EQ(receive(member), "group");
  EXPECT_EQ(receive(bystander), "group");
  EXPECT_EQ(set_option(member, SOL_IP, IP_DROP_MEMBERSHIP, group), 0);
  EXPECT_EQ(send_to(sender, "nobody", name_of(member)), 6);
  EXPECT_EQ(events_of(member), POLLOUT);
}

TEST(Udp, SendsAndReceivesInBatches) {
  const Fd fd = make_deaf_socket();
  Message messages[] = {Message("one"), Message("three"), Message("spare")};
  mmsghdr batch[] = {{messages[0].header}, {messages[1].header}, {messages[2].header}};
  EXPECT_EQ(sendmmsg(fd, batch, 2, 0), 2);
  EXPECT_EQ(batch[1].msg_len, 5);
  EXPECT_EQ(recvmmsg(fd, batch + 2, 1, 0, nullptr), 1);
  EXPECT_EQ(messages[2].text, "onere");
  EXPECT_EQ(recvmmsg(fd, batch, 3, MSG_WAITFORONE, nullptr), 1);
  EXPECT_EQ(batch[0].msg_hdr.msg_flags, MSG_TRUNC);
}

TEST(Interfaces, IncludeLoopback) {
  ifaddrs* list = nullptr;
  ASSERT_EQ(getifaddrs(&list), 0);
  std::set<std::string> hosts;
  for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
    if ((entry->ifa_flags & IFF_LOOPBACK) == 0 || entry->ifa_addr->sa_family == AF_PACKET) continue;
    Address address;
    memcpy(address.raw(), entry->ifa_addr, sizeof(sockaddr_in6));
    hosts.insert(address.host());
  }
  freeifaddrs(list);
  EXPECT_EQ(hosts, (std::set<std::string>{"127.0.0.1", "::1"}));

  char name[IF_NAMESIZE];
  EXPECT_STREQ(if_indextoname(if_nametoindex("lo"), name), "lo");
  const Fd fd(socket(AF_INET, SOCK_DGRAM, 0));
  ifreq request{.ifr_ifrn = {"lo"}};
  ASSERT_EQ(ioctl(fd, SIOCGIFNETMASK, &request), 0);
  EXPECT_STREQ(inet_ntoa(reinterpret_cast<sockaddr_in&>(request.ifr_netmask).sin_addr),
               "255.0.0.0");
  ifconf configuration{sizeof request, {.ifcu_req = &request}};
  ASSERT_EQ(ioctl(fd, SIOCGIFCONF, &configuration), 0);
  EXPECT_STREQ(request.ifr_name, "lo");
}

template <class Body>
struct Request {
  nlmsghdr header;
  Body body;
};

template <class Body>
Fd ask_kernel(int protocol, uint16_t type, int flags, const Body& body) {
  Fd fd(socket(AF_NETLINK, SOCK_RAW, protocol));
  const Request<Body> request{
      {sizeof request, type, static_cast<uint16_t>(NLM_F_REQUEST | flags), 77}, body};
  EXPECT_EQ(send(fd, &request, sizeof request, 0), sizeof request);
  return fd;
}

TEST(Netlink, AnswersWithAnError) {
  const Fd fd = ask_kernel(NETLINK_ROUTE, RTM_GETLINK, 0, ifinfomsg{.ifi_index = 999'999});
  Request<nlmsgerr> reply{};
  EXPECT_EQ(recv(fd, &reply, sizeof reply, 0), sizeof reply);
  EXPECT_EQ(reply.header.nlmsg_type, NLMSG_ERROR);
  EXPECT_EQ(reply.header.nlmsg_seq, 77);
  EXPECT_EQ(reply.body.error, -ENODEV);
}

TEST(Netlink, ListsAListenerAsProcDoes) {
  const Fd listener = make_listener(Address::of("127.0.0.1"), 9);
  const int port = name_of(listener).port();
  const Fd fd = ask_kernel(NETLINK_SOCK_DIAG, SOCK_DIAG_BY_FAMILY, NLM_F_DUMP,
                           inet_diag_req_v2{AF_INET, IPPROTO_TCP, 0, 0, 1 << TCP_LISTEN});
  unsigned backlog = 0;
  for (bool done = false; !done;) {
    std::string bytes = receive(fd, 0, 65'536);
    size_t size = bytes.size();
    for (auto* item = reinterpret_cast<nlmsghdr*>(bytes.data()); NLMSG_OK(item, size);
         item = NLMSG_NEXT(item, size)) {
      done = item->nlmsg_type != SOCK_DIAG_BY_FAMILY;
      const auto* entry = static_cast<inet_diag_msg*>(NLMSG_DATA(item));
      if (!done && ntohs(entry->id.idiag_sport) == port) backlog = entry->idiag_wqueue;
    }
  }
  EXPECT_EQ(backlog, 9);

  char line[40];
  snprintf(line, sizeof line, "0100007F:%04X 00000000:0000 0A", port);
  EXPECT_NE(read_to_end(Fd(open("/proc/net/tcp", O_RDONLY))).find(line), std::string::npos);
}

}  // namespace
}  // namespace streams
