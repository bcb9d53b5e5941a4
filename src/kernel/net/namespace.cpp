#include "kernel/net/namespace.h"

#include <net/if.h>
#include <net/if_arp.h>

#include "kernel/kernel.h"
#include "kernel/net/services.h"
#include "kernel/net/socket.h"
#include "kernel/net/tcp_connection.h"

namespace norn::kernel {
namespace {

Interface make_loopback() {
  return {.index = 1,
          .name = "lo",
          .flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING,
          .mtu = 64 * kKiB,
          .hardware_type = ARPHRD_LOOPBACK,
          .addresses = {{IpAddress::loopback(AF_INET), 8}, {IpAddress::loopback(AF_INET6), 128}}};
}

template <class Predicate>
Result<const Interface*> find_interface_if(const NetNamespace& net, Predicate predicate) {
  const auto found = std::ranges::find_if(net.interfaces, predicate);
  if (found == net.interfaces.end()) return Errno{ENODEV};
  return &*found;
}

// The first of the namespace's addresses for which `predicate(interface, address)` holds.
template <class Predicate>
Result<Route> find_address_if(const NetNamespace& net, Predicate predicate) {
  for (const Interface& interface : net.interfaces) {
    for (const Interface::Address& address : interface.addresses) {
      if (predicate(interface, address)) return Route{&interface, address.ip};
    }
  }
  return Errno{ENETUNREACH};
}

}  // namespace

bool Interface::is_loopback() const { return (flags & IFF_LOOPBACK) != 0; }

void Network::release_in_flight(std::vector<FilePtr> files) {
  files_in_flight -= files.size();
  std::ranges::move(files, std::back_inserter(to_release_));
  if (std::exchange(is_releasing_, true)) return;
  while (!to_release_.empty()) std::exchange(to_release_, {});
  is_releasing_ = false;
}

std::shared_ptr<NetNamespace> make_net_namespace(Kernel& kernel) {
  if (kernel.network == nullptr) kernel.network = std::make_shared<Network>();
  return std::make_shared<NetNamespace>(kernel);
}

NetNamespace::NetNamespace(Kernel& kernel)
    : kernel(kernel), network(kernel.network), interfaces{make_loopback()} {}

NetNamespace::~NetNamespace() = default;

Result<const Interface*> NetNamespace::find_interface(std::string_view name) const {
  return find_interface_if(*this, [&](const Interface& each) { return each.name == name; });
}

Result<const Interface*> NetNamespace::find_interface(int index) const {
  return find_interface_if(*this, [&](const Interface& each) { return each.index == index; });
}

bool NetNamespace::is_local(const IpAddress& address) const {
  const auto owns = [&](const Interface& interface, const Interface::Address& own) {
    return interface.is_loopback() ? own.reaches(address) : own.ip == address;
  };
  return find_address_if(*this, owns).ok();
}

bool NetNamespace::is_broadcast(const IpAddress& address) const {
  const auto broadcasts = [&](const Interface& /*interface*/, const Interface::Address& own) {
    return own.ip.is_v4() && own.broadcast() == address;
  };
  return address == IpAddress::v4(INADDR_BROADCAST) || find_address_if(*this, broadcasts).ok();
}

Result<Route> NetNamespace::route_to(const IpAddress& destination) const {
  return find_address_if(*this, [&](const Interface& /*interface*/, const Interface::Address& own) {
    return own.reaches(destination);
  });
}

std::vector<SocketSummary> NetNamespace::summarize(int family, int type) const {
  std::vector<SocketSummary> summaries;
  const auto consider = [&](std::optional<SocketSummary> summary) {
    if (summary && summary->family == family && (family == AF_UNIX || summary->type == type)) {
      summaries.push_back(std::move(*summary));
    }
  };
  for (const Socket* socket : sockets) consider(socket->summary());
  for (const auto& connection : connections) consider(connection->summary());
  return summaries;
}

}  // namespace norn::kernel
