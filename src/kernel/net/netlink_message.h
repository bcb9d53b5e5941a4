#pragma once

#include <linux/netlink.h>

#include <vector>

#include "kernel/net/bytes.h"
#include "kernel/net/namespace.h"

namespace norn::kernel {

class Task;

// A netlink message without its header: a structure, and then attributes.
struct NetlinkMessage {
  template <class Fixed>
  NetlinkMessage(u16 type, const Fixed& fixed) : type(type), body(to_bytes(fixed)) {}

  void add_bytes(u16 attribute, std::string_view value) {
    body += to_bytes(nlattr{static_cast<u16>(sizeof(nlattr) + value.size()), attribute});
    body += value;
    body.resize(NLA_ALIGN(body.size()));
  }
  void add_text(u16 attribute, const std::string& text) { add_bytes(attribute, text + '\0'); }
  template <class T>
  void add(u16 attribute, const T& value) {
    add_bytes(attribute, to_bytes(value));
  }

  u16 type;
  std::string body;
};

struct NetlinkRequest {
  bool is_dump() const { return (header.nlmsg_flags & NLM_F_DUMP) != 0; }
  // Empty if it is not among those that follow a structure of `fixed_size` bytes.
  std::string_view attribute(size_t fixed_size, u16 wanted) const;

  nlmsghdr header;
  std::string_view body;
};

using NetlinkReply = Result<std::vector<NetlinkMessage>>;

NetlinkReply answer_route_request(Task& task, const NetNamespace& net,
                                  const NetlinkRequest& request);
NetlinkReply answer_sock_diag_request(Task& task, const NetNamespace& net,
                                      const NetlinkRequest& request);

}  // namespace norn::kernel
