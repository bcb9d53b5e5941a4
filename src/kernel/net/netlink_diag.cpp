// NETLINK_SOCK_DIAG: the lists of sockets that ss(8) shows.

#include <linux/inet_diag.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>

#include "kernel/net/netlink_message.h"
#include "kernel/task/task.h"

namespace norn::kernel {
namespace {

using Messages = std::vector<NetlinkMessage>;

bool is_among(u32 states, const SocketSummary& socket) { return (states >> socket.state & 1) != 0; }

NetlinkMessage describe_inet(const SocketSummary& socket) {
  inet_diag_msg fixed{.idiag_family = static_cast<u8>(socket.family),
                      .idiag_state = static_cast<u8>(socket.state),
                      .id = {.idiag_sport = htons(socket.local.port),
                             .idiag_dport = htons(socket.remote.port),
                             .idiag_cookie = {static_cast<u32>(socket.inode)}},
                      .idiag_rqueue = static_cast<u32>(socket.receive_queue),
                      .idiag_wqueue = static_cast<u32>(socket.send_queue),
                      .idiag_uid = socket.uid,
                      .idiag_inode = static_cast<u32>(socket.inode)};
  using Words = std::array<u32, 4>;
  std::ranges::copy(from_bytes<Words>(socket.local.address.to_bytes(socket.family)),
                    fixed.id.idiag_src);
  std::ranges::copy(from_bytes<Words>(socket.remote.address.to_bytes(socket.family)),
                    fixed.id.idiag_dst);
  NetlinkMessage message(SOCK_DIAG_BY_FAMILY, fixed);
  if (socket.family == AF_INET6) message.add<u8>(INET_DIAG_SKV6ONLY, socket.v6_only ? 1 : 0);
  return message;
}

// A filter in the request is not run. ss applies its own to what it gets.
NetlinkReply dump_inet(const NetNamespace& net, const inet_diag_req_v2& query) {
  const int protocol = query.sdiag_protocol;
  Messages out;
  if (protocol != IPPROTO_TCP && protocol != IPPROTO_UDP) return out;
  for (const SocketSummary& socket :
       net.summarize(query.sdiag_family, protocol == IPPROTO_TCP ? SOCK_STREAM : SOCK_DGRAM)) {
    if (is_among(query.idiag_states, socket)) out.push_back(describe_inet(socket));
  }
  return out;
}

NetlinkMessage describe_unix(const SocketSummary& socket, u32 shown) {
  const auto inode = static_cast<u32>(socket.inode);
  NetlinkMessage message(
      SOCK_DIAG_BY_FAMILY,
      unix_diag_msg{
          AF_UNIX, static_cast<u8>(socket.type), static_cast<u8>(socket.state), 0, inode, {inode}});
  if ((shown & UDIAG_SHOW_NAME) != 0 && !socket.unix_name.empty()) {
    message.add_bytes(UNIX_DIAG_NAME, socket.unix_name);
  }
  if ((shown & UDIAG_SHOW_PEER) != 0 && socket.state == TCP_ESTABLISHED) {
    message.add<u32>(UNIX_DIAG_PEER, socket.unix_peer_inode);
  }
  if ((shown & UDIAG_SHOW_RQLEN) != 0) {
    message.add(UNIX_DIAG_RQLEN, unix_diag_rqlen{static_cast<u32>(socket.receive_queue),
                                                 static_cast<u32>(socket.send_queue)});
  }
  if ((shown & UDIAG_SHOW_UID) != 0) message.add(UNIX_DIAG_UID, socket.uid);
  return message;
}

NetlinkReply dump_unix(const NetNamespace& net, const unix_diag_req& query) {
  Messages out;
  for (const SocketSummary& socket : net.summarize(AF_UNIX, 0)) {
    if (is_among(query.udiag_states, socket))
      out.push_back(describe_unix(socket, query.udiag_show));
  }
  return out;
}

}  // namespace

NetlinkReply answer_sock_diag_request(Task& task, const NetNamespace& net,
                                      const NetlinkRequest& request) {
  if (request.header.nlmsg_type != SOCK_DIAG_BY_FAMILY || !request.is_dump()) {
    return task.unsupported("sock_diag requests other than dumps", EOPNOTSUPP);
  }
  switch (from_bytes<sock_diag_req>(request.body).sdiag_family) {
    case AF_INET:
    case AF_INET6:
      return dump_inet(net, from_bytes<inet_diag_req_v2>(request.body));
    case AF_UNIX:
      return dump_unix(net, from_bytes<unix_diag_req>(request.body));
    default:
      return Errno{ENOENT};
  }
}

}  // namespace norn::kernel
