// The SIOCGIF* requests of netdevice(7).

#include <fmt/core.h>
#include <linux/sockios.h>
#include <net/if.h>

#include "kernel/net/bytes.h"
#include "kernel/net/socket.h"

namespace norn::kernel {
namespace {

// struct ifreq and struct ifconf.
struct InterfaceRequest {
  std::array<char, IFNAMSIZ> name;
  std::array<char, sizeof(ifreq) - IFNAMSIZ> value;
};
struct InterfaceList {
  int size;
  GuestPtr<InterfaceRequest> entries;
};

Result<Interface::Address> v4_address_of(const Interface& interface) {
  for (const Interface::Address& address : interface.addresses) {
    if (address.ip.is_v4()) return address;
  }
  return Errno{EADDRNOTAVAIL};
}

std::string to_value(const IpAddress& address) {
  return Endpoint{address}.to_socket_address(AF_INET);
}

InterfaceRequest make_answer(const Interface& interface, std::string_view value) {
  return {from_bytes<decltype(InterfaceRequest::name)>(interface.name),
          from_bytes<decltype(InterfaceRequest::value)>(value)};
}

Status list_interfaces(Task& task, const NetNamespace& net, GuestPtr<InterfaceList> argument) {
  const InterfaceList list = TRY(task.memory().load(argument));
  constexpr int kEntrySize = sizeof(InterfaceRequest);
  int count = 0;
  for (const Interface& interface : net.interfaces) {
    Result<Interface::Address> address = v4_address_of(interface);
    if (!address.ok()) continue;
    // With no buffer, the caller is asking how large one must be.
    if (list.entries) {
      if ((count + 1) * kEntrySize > list.size) break;
      TRY(task.memory().store(list.entries + count,
                              make_answer(interface, to_value(address.value().ip))));
    }
    ++count;
  }
  return task.memory().store(argument.as<int>(), count * kEntrySize);
}

Result<std::string> query(Task& task, const Interface& interface, u32 request) {
  switch (request) {
    case SIOCGIFNAME:
    case SIOCGIFINDEX:
      return to_bytes(interface.index);
    case SIOCGIFFLAGS:
      return to_bytes(static_cast<u16>(interface.flags));
    case SIOCGIFMTU:
      return to_bytes(interface.mtu);
    case SIOCGIFTXQLEN:
      return to_bytes(Interface::kQueueLength);
    case SIOCGIFMETRIC:
    case SIOCGIFMAP:
      return "";
    case SIOCGIFHWADDR:
      return to_bytes(interface.hardware_type) + to_bytes(interface.hardware_address);
    case SIOCGIFADDR:
    case SIOCGIFDSTADDR:
      return to_value(TRY(v4_address_of(interface)).ip);
    case SIOCGIFBRDADDR:
      return to_value(interface.is_loopback() ? IpAddress::any(AF_INET)
                                              : TRY(v4_address_of(interface)).broadcast());
    case SIOCGIFNETMASK:
      return to_value(IpAddress::v4(INADDR_BROADCAST)
                          .with_host_bits(TRY(v4_address_of(interface)).prefix_length, false));
    case SIOCETHTOOL:
      return Errno{EOPNOTSUPP};
    default:
      return task.unsupported(fmt::format("ioctl {:#x}", request), EPERM);
  }
}

}  // namespace

Status interface_ioctl(Task& task, const NetNamespace& net, u32 request, u64 argument) {
  if (request < SIOCGIFNAME || request > SIOCDEVPRIVATE) return Errno{ENOTTY};
  if (request == SIOCGIFCONF) return list_interfaces(task, net, {argument});
  const GuestPtr<InterfaceRequest> pointer{argument};
  const InterfaceRequest asked = TRY(task.memory().load(pointer));
  const Interface* interface =
      TRY(request == SIOCGIFNAME
              ? net.find_interface(from_bytes<int>({asked.value.data(), asked.value.size()}))
              : net.find_interface(until_nul({asked.name.data(), IFNAMSIZ - 1})));
  return task.memory().store(pointer,
                             make_answer(*interface, TRY(query(task, *interface, request))));
}

}  // namespace norn::kernel
