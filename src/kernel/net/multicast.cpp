#include "kernel/net/multicast.h"

#include "kernel/net/bytes.h"

namespace norn::kernel {
namespace {

// The default of net.ipv4.igmp_max_memberships.
constexpr size_t kMembershipsMax = 20;

// IPv4 names an interface by its index or else by its address. 0 if there is no such address.
int interface_of(const NetNamespace& net, const ip_mreqn& request) {
  const IpAddress address = IpAddress::of(request.imr_address);
  if (request.imr_ifindex != 0 || !net.is_local(address)) return request.imr_ifindex;
  return net.route_to(address).value().interface->index;
}

}  // namespace

// With no interface named, Linux takes that of the default route, and there is none.
Status Multicast::change(const NetNamespace& net, Membership membership, bool joins) {
  if (!membership.group.is_multicast()) return Errno{EINVAL};
  const auto found = std::ranges::find_if(memberships_, [&](const Membership& held) {
    return held == membership || (!joins && Membership{held.group} == membership);
  });
  if (!joins) {
    if (found == memberships_.end()) return Errno{EADDRNOTAVAIL};
    memberships_.erase(found);
    return {};
  }
  TRY(net.find_interface(membership.interface));
  if (found != memberships_.end()) return Errno{EADDRINUSE};
  if (memberships_.size() >= kMembershipsMax) return Errno{ENOBUFS};
  memberships_.push_back(membership);
  return {};
}

Status Multicast::change_v4(const NetNamespace& net, std::string_view value, bool joins) {
  if (value.size() < sizeof(ip_mreq)) return Errno{EINVAL};
  const auto request = from_bytes<ip_mreqn>(value);
  return change(net, {IpAddress::of(request.imr_multiaddr), interface_of(net, request)}, joins);
}

Status Multicast::change_v6(const NetNamespace& net, std::string_view value, bool joins) {
  const auto request = from_bytes<ipv6_mreq>(value);
  const IpAddress group = IpAddress::of(request.ipv6mr_multiaddr);
  if (value.size() < sizeof request || group.is_v4()) return Errno{EINVAL};
  return change(net, {group, static_cast<int>(request.ipv6mr_interface)}, joins);
}

Status Multicast::choose_v4_interface(const NetNamespace& net, std::string_view value) {
  if (value.size() < sizeof(in_addr)) return Errno{EINVAL};
  const ip_mreqn request = value.size() < sizeof(ip_mreq)
                               ? ip_mreqn{.imr_address = from_bytes<in_addr>(value)}
                               : from_bytes<ip_mreqn>(value);
  const int index = interface_of(net, request);
  const bool clears = index == 0 && request.imr_address.s_addr == INADDR_ANY;
  if (!clears && !net.find_interface(index).ok()) return Errno{EADDRNOTAVAIL};
  v4_interface_ = index;
  v4_source_ = request.imr_address;
  return {};
}

Status Multicast::choose_v6_interface(const NetNamespace& net, std::string_view value) {
  if (value.size() < sizeof(int)) return Errno{EINVAL};
  const int index = from_bytes<int>(value);
  if (index != 0) TRY(net.find_interface(index));
  v6_interface_ = index;
  return {};
}

std::optional<Status> Multicast::set(const NetNamespace& net, int level, int name,
                                     std::string_view value) {
  if (level == SOL_IP) {
    if (name == IP_MULTICAST_IF) return choose_v4_interface(net, value);
    if (name == IP_ADD_MEMBERSHIP) return change_v4(net, value, true);
    if (name == IP_DROP_MEMBERSHIP) return change_v4(net, value, false);
  } else if (level == SOL_IPV6) {
    if (name == IPV6_MULTICAST_IF) return choose_v6_interface(net, value);
    if (name == IPV6_JOIN_GROUP) return change_v6(net, value, true);
    if (name == IPV6_LEAVE_GROUP) return change_v6(net, value, false);
  }
  return {};
}

std::optional<std::string> Multicast::get(int level, int name) const {
  if (level == SOL_IP && name == IP_MULTICAST_IF) return to_bytes(v4_source_);
  if (level == SOL_IPV6 && name == IPV6_MULTICAST_IF) return to_bytes(v6_interface_);
  return {};
}

bool Multicast::has_joined(const IpAddress& group) const {
  return std::ranges::find(memberships_, group, &Membership::group) != memberships_.end();
}

Result<IpAddress> Multicast::source_for(const NetNamespace& net, const IpAddress& group,
                                        const IpAddress& local) const {
  if (!group.is_v4()) return Errno{ENETUNREACH};
  if (local.is_v4() && net.is_local(local)) return local;
  if (v4_interface_ == 0) return Errno{ENETUNREACH};
  return net.find_interface(v4_interface_).value()->addresses.front().ip;
}

}  // namespace norn::kernel
