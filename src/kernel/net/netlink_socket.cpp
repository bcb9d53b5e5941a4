#include "kernel/net/netlink_socket.h"

namespace norn::kernel {
namespace {

// The most that Linux puts in one datagram of a dump until it has seen a larger buffer. Programs
// count on a page being enough.
constexpr size_t kDatagramBytesMax = 3776;

SocketAddress address_of(u32 port, u32 groups) {
  return to_bytes(sockaddr_nl{AF_NETLINK, 0, port, groups});
}

Result<sockaddr_nl> parse(const SocketAddress& address) {
  if (address.size() < sizeof(sockaddr_nl) || family_of(address) != AF_NETLINK) {
    return Errno{EINVAL};
  }
  return from_bytes<sockaddr_nl>(address);
}

}  // namespace

std::string_view NetlinkRequest::attribute(size_t fixed_size, u16 wanted) const {
  for (size_t offset = NLMSG_ALIGN(fixed_size); offset + sizeof(nlattr) <= body.size();) {
    const auto found = from_bytes<nlattr>(body.substr(offset));
    if (found.nla_len < sizeof found) break;
    if (found.nla_type == wanted) {
      return body.substr(offset + sizeof found, found.nla_len - sizeof found);
    }
    offset += NLA_ALIGN(found.nla_len);
  }
  return {};
}

NetlinkSocket::NetlinkSocket(Seed seed) : Socket(std::move(seed)), inbox_(net_->kernel) {}

NetlinkSocket::~NetlinkSocket() { net_->netlink_ports.erase({kind_.protocol, port_}); }

// The process id if that is free, and otherwise a negative number.
void NetlinkSocket::take_port_if_unbound(Task& task) {
  if (port_ != 0) return;
  port_ = task.process().pid;
  for (u32 next = -4096; !net_->netlink_ports.emplace(kind_.protocol, port_).second;) {
    port_ = --next;
  }
}

Status NetlinkSocket::bind(Task& task, const SocketAddress& address) {
  const sockaddr_nl wanted = TRY(parse(address));
  if (port_ != 0 && wanted.nl_pid != port_) return Errno{EINVAL};
  if (port_ == 0 && wanted.nl_pid != 0) {
    if (!net_->netlink_ports.emplace(kind_.protocol, wanted.nl_pid).second) {
      return Errno{EADDRINUSE};
    }
    port_ = wanted.nl_pid;
  }
  take_port_if_unbound(task);
  groups_ = wanted.nl_groups;
  return {};
}

Status NetlinkSocket::check_addressed_to_kernel(Task& task, const SocketAddress& address) {
  const sockaddr_nl destination = TRY(parse(address));
  if (destination.nl_pid == 0 && destination.nl_groups == 0) return {};
  if (!task.credentials.can(CAP_NET_ADMIN)) return Errno{EPERM};
  return task.unsupported("netlink between processes", EPERM);
}

Status NetlinkSocket::connect(Task& task, const SocketAddress& address) {
  if (family_of(address) == AF_UNSPEC) return {};
  TRY(check_addressed_to_kernel(task, address));
  take_port_if_unbound(task);
  return {};
}

SocketAddress NetlinkSocket::name() const { return address_of(port_, groups_); }

Result<SocketAddress> NetlinkSocket::peer_name() const { return address_of(0, 0); }

Status NetlinkSocket::set_option(Task& task, int level, int name, std::string_view value) {
  if (level != SOL_NETLINK || (name != NETLINK_ADD_MEMBERSHIP && name != NETLINK_DROP_MEMBERSHIP)) {
    return Socket::set_option(task, level, name, value);
  }
  const auto group = from_bytes<u32>(value);
  if (group == 0 || group > 64) return Errno{EINVAL};
  const auto bit = static_cast<u32>(u64{1} << (group - 1));
  groups_ = name == NETLINK_ADD_MEMBERSHIP ? groups_ | bit : groups_ & ~bit;
  return {};
}

std::string NetlinkSocket::frame(const NetlinkRequest& request, const NetlinkMessage& reply,
                                 u16 flags) const {
  const auto size = static_cast<u32>(sizeof(nlmsghdr) + reply.body.size());
  return to_bytes(nlmsghdr{size, reply.type, flags, request.header.nlmsg_seq, port_}) + reply.body;
}

void NetlinkSocket::post(std::string datagram) {
  if (datagram.empty()) return;
  const Status queued =
      inbox_.push({reinterpret_cast<u8*>(datagram.data()), datagram.size()}, address_of(0, 0), {});
  if (!queued.ok()) return report_error(queued.error());
  waiters_.notify(kDataArrived);
}

void NetlinkSocket::answer(Task& task, const NetlinkRequest& request) {
  if (inbox_.cost() > static_cast<size_t>(options_.receive_buffer)) {
    return report_error(Errno{ENOBUFS});
  }
  const nlmsghdr& header = request.header;
  const bool asks =
      (header.nlmsg_flags & NLM_F_REQUEST) != 0 && header.nlmsg_type >= NLMSG_MIN_TYPE;
  const auto respond =
      kind_.protocol == NETLINK_ROUTE ? answer_route_request : answer_sock_diag_request;
  NetlinkReply replies = asks ? respond(task, *net_, request) : std::vector<NetlinkMessage>{};
  if (replies.ok()) {
    const u16 flags = request.is_dump() ? NLM_F_MULTI : 0;
    std::string datagram;
    for (const NetlinkMessage& reply : replies.value()) {
      const std::string framed = frame(request, reply, flags);
      if (datagram.size() + framed.size() > kDatagramBytesMax) post(std::exchange(datagram, {}));
      datagram += framed;
    }
    post(std::move(datagram));
    if (asks && request.is_dump()) return post(frame(request, {NLMSG_DONE, 0}, flags));
    if ((header.nlmsg_flags & NLM_F_ACK) == 0) return;
  }
  NetlinkMessage verdict(NLMSG_ERROR, nlmsgerr{-static_cast<int>(replies.error()), header});
  const bool quotes = !replies.ok() && !flag(SOL_NETLINK, NETLINK_CAP_ACK);
  if (quotes) verdict.body += request.body;
  post(frame(request, verdict, quotes ? 0 : NLM_F_CAPPED));
}

Result<size_t> NetlinkSocket::send_message(Task& task, Outgoing& message) {
  const size_t size = message.data.remaining();
  if (message.has(MSG_OOB)) return Errno{EOPNOTSUPP};
  if (size == 0) return Errno{ENODATA};
  if (!message.destination.empty()) TRY(check_addressed_to_kernel(task, message.destination));
  take_port_if_unbound(task);
  if (size > std::min<size_t>(options_.send_buffer, kMiB)) return Errno{EMSGSIZE};
  std::string bytes(size, '\0');
  if (TRY(message.data.take({reinterpret_cast<u8*>(bytes.data()), size})) < size) {
    return Errno{EFAULT};
  }
  for (std::string_view rest = bytes; rest.size() >= sizeof(nlmsghdr);) {
    const auto header = from_bytes<nlmsghdr>(rest);
    if (header.nlmsg_len < sizeof header || header.nlmsg_len > rest.size()) break;
    answer(task, {header, rest.substr(sizeof header, header.nlmsg_len - sizeof header)});
    rest.remove_prefix(std::min<size_t>(rest.size(), NLMSG_ALIGN(header.nlmsg_len)));
  }
  return size;
}

Result<size_t> NetlinkSocket::receive_message(Task& task, Incoming& message) {
  if (message.has(MSG_OOB)) return Errno{EOPNOTSUPP};
  TRY(await(task, deadline_for(options_.receive_timeout, message.has(MSG_DONTWAIT)), kReadable,
            [&] { return has_error() || !inbox_.empty(); }));
  TRY(take_error());
  return inbox_.pop(message);
}

u32 NetlinkSocket::ready(Task& /*task*/) {
  return common_events() | kRoomAppeared | (inbox_.empty() ? 0 : kReadable);
}

}  // namespace norn::kernel
