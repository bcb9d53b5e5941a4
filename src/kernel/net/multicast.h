#pragma once

#include <optional>
#include <vector>

#include "kernel/net/namespace.h"

namespace norn::kernel {

// A UDP socket's groups, and the interface on which it sends to groups.
class Multicast {
 public:
  // These two have no result for an option that is not about multicast.
  std::optional<Status> set(const NetNamespace& net, int level, int name, std::string_view value);
  std::optional<std::string> get(int level, int name) const;

  bool has_joined(const IpAddress& group) const;
  // For a socket bound to `local`. Loopback carries only IPv4's groups.
  Result<IpAddress> source_for(const NetNamespace& net, const IpAddress& group,
                               const IpAddress& local) const;

 private:
  struct Membership {
    bool operator==(const Membership&) const = default;

    IpAddress group;
    int interface = 0;
  };

  Status change(const NetNamespace& net, Membership membership, bool joins);
  Status change_v4(const NetNamespace& net, std::string_view value, bool joins);
  Status change_v6(const NetNamespace& net, std::string_view value, bool joins);
  Status choose_v4_interface(const NetNamespace& net, std::string_view value);
  Status choose_v6_interface(const NetNamespace& net, std::string_view value);

  std::vector<Membership> memberships_;
  in_addr v4_source_{};
  int v4_interface_ = 0;
  int v6_interface_ = 0;
};

}  // namespace norn::kernel
