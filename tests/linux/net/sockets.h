#pragma once

#include <arpa/inet.h>
#include <netinet/in.h>

#include "streams.h"

namespace streams {

struct Address {
  // An IPv4 or IPv6 literal.
  static Address of(const std::string& host, int port = 0) {
    Address address;
    auto& v4 = reinterpret_cast<sockaddr_in&>(address.storage);
    auto& v6 = reinterpret_cast<sockaddr_in6&>(address.storage);
    const bool is_v4 = inet_pton(AF_INET, host.c_str(), &v4.sin_addr) == 1;
    EXPECT_TRUE(is_v4 || inet_pton(AF_INET6, host.c_str(), &v6.sin6_addr) == 1);
    v4.sin_family = is_v4 ? AF_INET : AF_INET6;
    v4.sin_port = htons(port);
    address.size = is_v4 ? sizeof v4 : sizeof v6;
    return address;
  }

  sockaddr* raw() { return reinterpret_cast<sockaddr*>(&storage); }
  int family() const { return storage.ss_family; }
  int port() const { return ntohs(reinterpret_cast<const sockaddr_in&>(storage).sin_port); }
  std::string bytes() const { return {reinterpret_cast<const char*>(&storage), size}; }
  std::string host() const {
    const size_t offset =
        family() == AF_INET ? offsetof(sockaddr_in, sin_addr) : offsetof(sockaddr_in6, sin6_addr);
    char text[INET6_ADDRSTRLEN];
    return inet_ntop(family(), bytes().data() + offset, text, sizeof text);
  }

  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
};

inline Address name_of(int fd) {
  Address address;
  EXPECT_EQ(getsockname(fd, address.raw(), &address.size), 0);
  return address;
}

inline Address peer_of(int fd) {
  Address address;
  EXPECT_EQ(getpeername(fd, address.raw(), &address.size), 0);
  return address;
}

inline long bind_to(int fd, Address to) { return outcome(bind(fd, to.raw(), to.size)); }
inline long connect_to(int fd, Address to) { return outcome(connect(fd, to.raw(), to.size)); }
inline long send_to(int fd, const std::string& text, Address to) {
  return outcome(sendto(fd, text.data(), text.size(), 0, to.raw(), to.size));
}
inline Fd accept_from(int fd) { return Fd(accept(fd, nullptr, nullptr)); }

template <class T = int>
long set_option(int fd, int level, int name, T value = 1) {
  return outcome(setsockopt(fd, level, name, &value, sizeof value));
}

template <class T = int>
T option(int fd, int level, int name) {
  T value{};
  socklen_t size = sizeof value;
  EXPECT_EQ(getsockopt(fd, level, name, &value, &size), 0) << name;
  return value;
}

inline Fd bound_socket(int type, const Address& address = Address::of("127.0.0.1")) {
  Fd fd(socket(address.family(), type, 0));
  EXPECT_EQ(bind_to(fd, address), 0);
  return fd;
}

inline Fd make_listener(const Address& address = Address::of("127.0.0.1"), int backlog = 5) {
  Fd fd = bound_socket(SOCK_STREAM, address);
  EXPECT_EQ(listen(fd, backlog), 0);
  return fd;
}

inline Fd connected_socket(const Address& to, int type = SOCK_STREAM) {
  Fd fd(socket(to.family(), type, 0));
  EXPECT_EQ(connect_to(fd, to), 0);
  return fd;
}

// A message of one part, with room for control data.
struct Message {
  explicit Message(std::string its_text = std::string(100, '\0'), size_t control_size = 0)
      : text(std::move(its_text)), part{text.data(), text.size()} {
    header = {nullptr, 0, &part, 1, control, control_size, 0};
  }
  Message(const Message&) = delete;

  template <class T>
  void attach(int level, int type, const T& value) {
    auto* item = reinterpret_cast<cmsghdr*>(control + header.msg_controllen);
    *item = {CMSG_LEN(sizeof value), level, type};
    memcpy(CMSG_DATA(item), &value, sizeof value);
    header.msg_controllen += CMSG_SPACE(sizeof value);
  }
  template <class T>
  T attached(int level, int type) {
    T value{};
    cmsghdr* item = CMSG_FIRSTHDR(&header);
    while (item != nullptr && (item->cmsg_level != level || item->cmsg_type != type)) {
      item = CMSG_NXTHDR(&header, item);
    }
    EXPECT_NE(item, nullptr) << type;
    if (item != nullptr) memcpy(&value, CMSG_DATA(item), sizeof value);
    return value;
  }

  long send(int fd) const { return outcome(sendmsg(fd, &header, 0)); }
  std::string receive(int fd, int flags = 0) {
    return text_or_error(recvmsg(fd, &header, flags), text);
  }

  std::string text;
  iovec part;
  alignas(cmsghdr) char control[256] = {};
  msghdr header{};
};

}  // namespace streams
