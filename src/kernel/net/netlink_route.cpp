// NETLINK_ROUTE: links, addresses and routes, which can be read and not changed.

#include <fmt/core.h>
#include <linux/if.h>
#include <linux/rtnetlink.h>

#include "kernel/net/netlink_message.h"
#include "kernel/task/task.h"

namespace norn::kernel {
namespace {

using Messages = std::vector<NetlinkMessage>;

// Linux's metric for a route that an IPv6 address brings with it.
constexpr u32 kV6AddressMetric = 256;

NetlinkMessage describe_link(const Interface& interface) {
  NetlinkMessage message(RTM_NEWLINK, ifinfomsg{.ifi_type = interface.hardware_type,
                                                .ifi_index = interface.index,
                                                .ifi_flags = interface.flags | IFF_LOWER_UP});
  auto broadcast = interface.hardware_address;
  broadcast.fill(interface.is_loopback() ? 0 : 0xff);
  message.add_text(IFLA_IFNAME, interface.name);
  message.add(IFLA_TXQLEN, Interface::kQueueLength);
  message.add<u8>(IFLA_OPERSTATE, interface.is_loopback() ? IF_OPER_UNKNOWN : IF_OPER_UP);
  message.add<u8>(IFLA_LINKMODE, IF_LINK_MODE_DEFAULT);
  message.add(IFLA_MTU, interface.mtu);
  message.add<u32>(IFLA_GROUP, 0);
  message.add_text(IFLA_QDISC, "noqueue");
  message.add(IFLA_ADDRESS, interface.hardware_address);
  message.add(IFLA_BROADCAST, broadcast);
  message.add(IFLA_STATS64, rtnl_link_stats64{});
  message.add(IFLA_STATS, rtnl_link_stats{});
  return message;
}

NetlinkMessage describe_address(const Interface& interface, const Interface::Address& address) {
  const u8 family = address.ip.family();
  const u8 scope = interface.is_loopback() ? RT_SCOPE_HOST : RT_SCOPE_UNIVERSE;
  NetlinkMessage message(RTM_NEWADDR, ifaddrmsg{family, address.prefix_length, IFA_F_PERMANENT,
                                                scope, static_cast<u32>(interface.index)});
  message.add_bytes(IFA_ADDRESS, address.ip.to_bytes(family));
  if (family == AF_INET) {
    message.add_bytes(IFA_LOCAL, address.ip.to_bytes(family));
    if (!interface.is_loopback()) message.add(IFA_BROADCAST, address.broadcast().to_in_addr());
    message.add_text(IFA_LABEL, interface.name);
  }
  message.add<u32>(IFA_FLAGS, IFA_F_PERMANENT);
  message.add(IFA_CACHEINFO, ifa_cacheinfo{UINT32_MAX, UINT32_MAX});
  return message;
}

// `type` is an RTN_ constant.
NetlinkMessage describe_route(const Route& route, const Interface::Address& destination, u8 type) {
  const u8 family = destination.ip.family();
  const u8 table = type == RTN_UNICAST ? RT_TABLE_MAIN : RT_TABLE_LOCAL;
  const u8 v4_scope = type == RTN_LOCAL ? RT_SCOPE_HOST : RT_SCOPE_LINK;
  NetlinkMessage message(RTM_NEWROUTE,
                         rtmsg{.rtm_family = family,
                               .rtm_dst_len = destination.prefix_length,
                               .rtm_table = table,
                               .rtm_protocol = RTPROT_KERNEL,
                               .rtm_scope = family == AF_INET ? v4_scope : u8{RT_SCOPE_UNIVERSE},
                               .rtm_type = type});
  message.add<u32>(RTA_TABLE, table);
  message.add_bytes(RTA_DST, destination.ip.to_bytes(family));
  if (family == AF_INET) {
    message.add_bytes(RTA_PREFSRC, route.source.to_bytes(family));
  } else {
    message.add<u32>(RTA_PRIORITY, type == RTN_UNICAST ? kV6AddressMetric : 0);
    message.add<u8>(RTA_PREF, 0);
  }
  message.add(RTA_OIF, route.interface->index);
  return message;
}

Interface::Address single(const IpAddress& ip) {
  return {ip, static_cast<u8>(ip.is_v4() ? 32 : 128)};
}

void add_routes(Messages& out, const Interface& interface, const Interface::Address& address) {
  const Route route{&interface, address.ip};
  if (address.network() != address.ip) {
    out.push_back(describe_route(route, {address.network(), address.prefix_length},
                                 interface.is_loopback() ? RTN_LOCAL : RTN_UNICAST));
  }
  out.push_back(describe_route(route, single(address.ip), RTN_LOCAL));
  if (address.ip.is_v4()) {
    out.push_back(describe_route(route, single(address.broadcast()), RTN_BROADCAST));
  }
}

// Of addresses or routes: all of IPv4 first, as programs expect.
Messages dump_per_address(const NetNamespace& net, const NetlinkRequest& request) {
  const int wanted = from_bytes<rtgenmsg>(request.body).rtgen_family;
  Messages out;
  for (const int family : {AF_INET, AF_INET6}) {
    if (wanted != family && (wanted == AF_INET || wanted == AF_INET6)) continue;
    for (const Interface& interface : net.interfaces) {
      for (const Interface::Address& address : interface.addresses) {
        if (address.ip.family() != family) continue;
        if (request.header.nlmsg_type == RTM_GETROUTE) {
          add_routes(out, interface, address);
        } else {
          out.push_back(describe_address(interface, address));
        }
      }
    }
  }
  return out;
}

NetlinkReply get_links(const NetNamespace& net, const NetlinkRequest& request) {
  Messages out;
  if (request.is_dump()) {
    for (const Interface& interface : net.interfaces) out.push_back(describe_link(interface));
    return out;
  }
  const int index = from_bytes<ifinfomsg>(request.body).ifi_index;
  const std::string_view name = until_nul(request.attribute(sizeof(ifinfomsg), IFLA_IFNAME));
  if (index <= 0 && name.empty()) return Errno{EINVAL};
  out.push_back(
      describe_link(*TRY(index > 0 ? net.find_interface(index) : net.find_interface(name))));
  return out;
}

NetlinkReply get_route(const NetNamespace& net, const NetlinkRequest& request) {
  const std::string_view bytes = request.attribute(sizeof(rtmsg), RTA_DST);
  const IpAddress destination = from_bytes<rtmsg>(request.body).rtm_family == AF_INET6
                                    ? IpAddress::of(from_bytes<in6_addr>(bytes))
                                    : IpAddress::of(from_bytes<in_addr>(bytes));
  return Messages{describe_route(TRY(net.route_to(destination)), single(destination),
                                 net.is_local(destination) ? RTN_LOCAL : RTN_UNICAST)};
}

}  // namespace

NetlinkReply answer_route_request(Task& task, const NetNamespace& net,
                                  const NetlinkRequest& request) {
  const u16 type = request.header.nlmsg_type;
  if (type > RTM_MAX) return Errno{EOPNOTSUPP};
  if (type == RTM_GETLINK) return get_links(net, request);
  if (request.is_dump()) {
    if (type == RTM_GETADDR || type == RTM_GETROUTE) return dump_per_address(net, request);
    if (type == RTM_GETNEIGH || type == RTM_GETNEXTHOP) return Messages{};
  } else if (type == RTM_GETROUTE) {
    return get_route(net, request);
  }
  // Types come in fours: new, delete, get and set.
  const bool changes = type % 4 != RTM_GETLINK % 4;
  if (changes && !task.credentials.can(CAP_NET_ADMIN)) return Errno{EPERM};
  // ip(8) probes with a new link that has neither index nor name.
  if (type == RTM_NEWLINK && request.body == to_bytes(ifinfomsg{})) return Errno{ENODEV};
  return task.unsupported(fmt::format("rtnetlink message {}", type), EOPNOTSUPP);
}

}  // namespace norn::kernel
