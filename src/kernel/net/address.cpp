#include "kernel/net/address.h"

#include <bit>

#include "kernel/net/bytes.h"

namespace norn::kernel {

IpAddress IpAddress::of(const in6_addr& address) { return std::bit_cast<IpAddress>(address); }

bool IpAddress::is_v4() const {
  constexpr IpAddress kMapped = v4(0);
  return std::memcmp(bytes.data(), kMapped.bytes.data(), kV4Offset) == 0;
}

IpAddress IpAddress::with_host_bits(u32 prefix_length, bool set) const {
  IpAddress result = *this;
  const size_t kept_bits = prefix_length + (is_v4() ? kV4Offset * 8 : 0);
  for (size_t i = kept_bits / 8; i < bytes.size(); ++i) {
    const u8 host_bits = i == kept_bits / 8 ? 0xff >> kept_bits % 8 : 0xff;
    result.bytes[i] = set ? bytes[i] | host_bits : bytes[i] & ~host_bits;
  }
  return result;
}

in_addr IpAddress::to_in_addr() const { return {to_in6_addr().s6_addr32[3]}; }

in6_addr IpAddress::to_in6_addr() const { return std::bit_cast<in6_addr>(bytes); }

std::string IpAddress::to_bytes(int family) const {
  return {bytes.begin() + (family == AF_INET ? kV4Offset : 0), bytes.end()};
}

Result<Endpoint> Endpoint::parse(std::string_view address, int family) {
  // RFC 2133's form of sockaddr_in6 has no scope.
  const size_t size =
      family == AF_INET ? sizeof(sockaddr_in) : offsetof(sockaddr_in6, sin6_scope_id);
  if (address.size() < size) return Errno{EINVAL};
  if (family_of(address) != family) return Errno{EAFNOSUPPORT};
  if (family == AF_INET) {
    const auto parsed = from_bytes<sockaddr_in>(address);
    return Endpoint{IpAddress::of(parsed.sin_addr), ntohs(parsed.sin_port)};
  }
  const auto parsed = from_bytes<sockaddr_in6>(address);
  return Endpoint{IpAddress::of(parsed.sin6_addr), ntohs(parsed.sin6_port)};
}

SocketAddress Endpoint::to_socket_address(int family) const {
  if (family == AF_INET) return to_bytes(sockaddr_in{AF_INET, htons(port), address.to_in_addr()});
  return to_bytes(sockaddr_in6{AF_INET6, htons(port), 0, address.to_in6_addr()});
}

}  // namespace norn::kernel
