// The files of /proc/net. Counters of packets are zero, since there are no packets.

#include <fmt/core.h>
#include <netinet/tcp.h>

#include "kernel/net/bytes.h"
#include "kernel/net/namespace.h"
#include "kernel/net/services.h"
#include "kernel/net/tcp_connection.h"

namespace norn::kernel {
namespace {

constexpr std::string_view kReports[] = {
    "arp",  "dev",      "if_inet6",  "igmp", "igmp6", "ipv6_route", "raw",  "raw6", "route",
    "snmp", "sockstat", "sockstat6", "tcp",  "tcp6",  "udp",        "udp6", "unix"};

// Each 32-bit word as the machine holds it.
std::string hex_words(const IpAddress& address, int family) {
  const std::string bytes = address.to_bytes(family);
  std::string text;
  for (size_t i = 0; i < bytes.size(); i += sizeof(u32)) {
    text += fmt::format("{:08X}", from_bytes<u32>(bytes.substr(i)));
  }
  return text;
}

std::string hex_bytes(const IpAddress& address) {
  std::string text;
  for (const u8 byte : address.bytes) text += fmt::format("{:02x}", byte);
  return text;
}

std::string describe_inet(const NetNamespace& net, int family, int type) {
  const size_t width = family == AF_INET ? 13 : 37;
  std::string text = fmt::format(
      "  sl  {:{}} {:{}} st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode{}\n",
      "local_address", width, family == AF_INET ? "rem_address" : "remote_address", width,
      type == SOCK_STREAM ? "" : " ref pointer drops");
  int slot = 0;
  for (const SocketSummary& socket : net.summarize(family, type)) {
    text += fmt::format(
        "{:4}: {}:{:04X} {}:{:04X} {:02X} {:08X}:{:08X} 00:00000000 00000000 {:5} {:8} {} 1 "
        "0000000000000000 {}\n",
        slot++, hex_words(socket.local.address, family), socket.local.port,
        hex_words(socket.remote.address, family), socket.remote.port, socket.state,
        socket.state == TCP_LISTEN ? 0 : socket.send_queue, socket.receive_queue, socket.uid, 0,
        socket.inode, type == SOCK_STREAM ? "100 0 0 10 0" : "0");
  }
  return text;
}

std::string describe_unix(const NetNamespace& net) {
  constexpr int kAccepting = 1 << 16;
  constexpr int kUnconnected = 1;
  constexpr int kConnected = 3;
  std::string text = "Num       RefCount Protocol Flags    Type St Inode Path\n";
  for (SocketSummary& socket : net.summarize(AF_UNIX, 0)) {
    std::ranges::replace(socket.unix_name, '\0', '@');
    text += fmt::format("0000000000000000: 00000002 00000000 {:08X} {:04X} {:02X} {:5}{}{}\n",
                        socket.state == TCP_LISTEN ? kAccepting : 0, socket.type,
                        socket.state == TCP_ESTABLISHED ? kConnected : kUnconnected, socket.inode,
                        socket.unix_name.empty() ? "" : " ", socket.unix_name);
  }
  return text;
}

std::string describe_devices(const NetNamespace& net) {
  std::string text =
      "Inter-|   Receive                                                |  Transmit\n"
      " face |bytes    packets errs drop fifo frame compressed multicast|"
      "bytes    packets errs drop fifo colls carrier compressed\n";
  for (const Interface& interface : net.interfaces) {
    text += fmt::format(
        "{:>6}:       0       0    0    0    0     0          0         0"
        "        0       0    0    0    0     0       0          0\n",
        interface.name);
  }
  return text;
}

// The lines that `describe(interface, address)` gives for each address of `family`.
template <class Describe>
std::string per_address(const NetNamespace& net, int family, Describe describe) {
  std::string text;
  for (const Interface& interface : net.interfaces) {
    for (const Interface::Address& address : interface.addresses) {
      if (address.ip.family() == family) text += describe(interface, address);
    }
  }
  return text;
}

std::string v6_address_line(const Interface& interface, const Interface::Address& address) {
  return fmt::format("{} {:02x} {:02x} {} 80 {:>8}\n", hex_bytes(address.ip), interface.index,
                     address.prefix_length, interface.is_loopback() ? "10" : "00", interface.name);
}

std::string v6_route_line(const Interface& interface, const Interface::Address& address) {
  return fmt::format("{0} {1:02x} {2} 00 {2} 00000000 00000001 00000000 {3} {4:>8}\n",
                     hex_bytes(address.network()), address.prefix_length, hex_bytes({}),
                     interface.is_loopback() ? "80200001" : "00000001", interface.name);
}

// Only the main table is shown, and loopback's routes are in the local one.
std::string v4_route_line(const Interface& interface, const Interface::Address& address) {
  if (interface.is_loopback()) return "";
  const IpAddress mask = IpAddress::v4(~0U).with_host_bits(address.prefix_length, false);
  return fmt::format("{}\t{}\t00000000\t0001\t0\t0\t0\t{}\t0\t0\t0\n", interface.name,
                     hex_words(address.network(), AF_INET), hex_words(mask, AF_INET));
}

std::string describe_totals(const NetNamespace& net) {
  const size_t tcp = net.summarize(AF_INET, SOCK_STREAM).size();
  return fmt::format(
      "sockets: used {0}\nTCP: inuse {1} orphan 0 tw {2} alloc {1} mem 0\nUDP: inuse {3} mem 0\n"
      "RAW: inuse 0\nFRAG: inuse 0 memory 0\n",
      net.sockets.size(), tcp - std::min(tcp, net.time_wait_count), net.time_wait_count,
      net.summarize(AF_INET, SOCK_DGRAM).size());
}

std::string describe_v6_totals(const NetNamespace& net) {
  return fmt::format("TCP6: inuse {}\nUDP6: inuse {}\nRAW6: inuse 0\nFRAG6: inuse 0 memory 0\n",
                     net.summarize(AF_INET6, SOCK_STREAM).size(),
                     net.summarize(AF_INET6, SOCK_DGRAM).size());
}

std::string describe_protocols(const NetNamespace& net) {
  const auto established = std::ranges::count_if(
      net.connections, [](const auto& connection) { return connection->may_send(); });
  return fmt::format(
      "Ip: Forwarding DefaultTTL InReceives InDelivers OutRequests\nIp: 2 64 0 0 0\n"
      "Tcp: RtoAlgorithm RtoMin RtoMax MaxConn ActiveOpens PassiveOpens AttemptFails EstabResets "
      "CurrEstab InSegs OutSegs RetransSegs InErrs OutRsts InCsumErrors\n"
      "Tcp: 1 200 120000 -1 0 0 0 0 {} 0 0 0 0 0 0\n"
      "Udp: InDatagrams NoPorts InErrors OutDatagrams RcvbufErrors SndbufErrors InCsumErrors\n"
      "Udp: 0 0 0 0 0 0 0\n",
      established);
}

}  // namespace

std::span<const std::string_view> network_reports() { return kReports; }

std::string describe_network(const NetNamespace& net, std::string_view report) {
  const int family = report.ends_with('6') ? AF_INET6 : AF_INET;
  if (report.starts_with("tcp")) return describe_inet(net, family, SOCK_STREAM);
  if (report.starts_with("udp")) return describe_inet(net, family, SOCK_DGRAM);
  if (report.starts_with("raw")) return describe_inet(net, family, SOCK_RAW);
  if (report == "unix") return describe_unix(net);
  if (report == "dev") return describe_devices(net);
  if (report == "sockstat") return describe_totals(net);
  if (report == "sockstat6") return describe_v6_totals(net);
  if (report == "snmp") return describe_protocols(net);
  if (report == "if_inet6") return per_address(net, AF_INET6, v6_address_line);
  if (report == "ipv6_route") return per_address(net, AF_INET6, v6_route_line);
  if (report == "route") {
    return "Iface\tDestination\tGateway \tFlags\tRefCnt\tUse\tMetric\tMask\t\tMTU\tWindow\tIRTT\n" +
           per_address(net, AF_INET, v4_route_line);
  }
  if (report == "arp") {
    return "IP address       HW type     Flags       HW address            Mask     Device\n";
  }
  // Multicast groups are not listed.
  return report == "igmp" ? "Idx\tDevice    : Count Querier\tGroup    Users Timer\tReporter\n" : "";
}

}  // namespace norn::kernel
