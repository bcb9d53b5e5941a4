#pragma once

#include <netinet/in.h>

#include <array>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/types.h"

namespace norn::kernel {

// The bytes of a struct sockaddr.
using SocketAddress = std::string;

inline int family_of(std::string_view address) {
  return address.size() < sizeof(sa_family_t) ? -1 : u8(address[0]) | u8(address[1]) << 8;
}

// An IPv6 address, or an IPv4 one in its mapped form. The default is "::".
struct IpAddress {
  static constexpr size_t kV4Offset = 12;

  static constexpr IpAddress v4(u32 number) {
    return {{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, u8(number >> 24), u8(number >> 16),
             u8(number >> 8), u8(number)}};
  }
  static IpAddress of(in_addr address) { return v4(ntohl(address.s_addr)); }
  static IpAddress of(const in6_addr& address);
  static constexpr IpAddress any(int family) { return family == AF_INET ? v4(0) : IpAddress{}; }
  static constexpr IpAddress loopback(int family) {
    if (family == AF_INET) return v4(INADDR_LOOPBACK);
    return {{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}};
  }

  bool operator==(const IpAddress&) const = default;
  bool is_v4() const;
  int family() const { return is_v4() ? AF_INET : AF_INET6; }
  bool is_any() const { return *this == any(family()); }
  bool is_multicast() const { return is_v4() ? bytes[kV4Offset] >> 4 == 0xe : bytes[0] == 0xff; }
  // With every bit after the first `prefix_length` of its own family cleared, or set.
  IpAddress with_host_bits(u32 prefix_length, bool set) const;

  in_addr to_in_addr() const;
  in6_addr to_in6_addr() const;
  // Four bytes for AF_INET, and sixteen for AF_INET6.
  std::string to_bytes(int family) const;

  std::array<u8, 16> bytes{};
};

struct Endpoint {
  // EINVAL or EAFNOSUPPORT unless `address` is a whole one of `family`.
  static Result<Endpoint> parse(std::string_view address, int family);

  bool operator==(const Endpoint&) const = default;
  SocketAddress to_socket_address(int family) const;

  IpAddress address;
  u16 port = 0;
};

}  // namespace norn::kernel
