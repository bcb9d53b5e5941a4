#include "kernel/net/port_table.h"

#include <algorithm>

#include "base/hash.h"

namespace norn::kernel {
namespace {

template <class Claims, class Predicate>
bool any_on_port(const Claims& claims, u16 port, Predicate predicate) {
  const auto [first, last] = claims.equal_range(port);
  return std::any_of(first, last, [&](const auto& entry) { return predicate(*entry.second); });
}

// The more a claim specifies, the better it matches. 0 if it does not.
int match_quality(const PortUse& use, const Endpoint& local, const Endpoint& remote) {
  const bool connected = use.remote.port != 0;
  if (!use.accepts(local.address) || (connected && use.remote != remote)) return 0;
  if (connected) return 4;
  if (!use.local.address.is_any()) return 3;
  return use.local.address.is_v4() ? 2 : 1;
}

}  // namespace

bool PortUse::accepts(const IpAddress& address) const {
  if (!local.address.is_any()) return local.address == address;
  return local.address.is_v4() ? address.is_v4() : !(v6_only && address.is_v4());
}

void PortClaim::release() {
  if (table_ == nullptr) return;
  table_->stop_receiving(*this);
  table_->claims_.erase(entry_);
  table_ = nullptr;
}

bool PortTable::conflicts(const PortClaim& claim) const {
  return any_on_port(claims_, claim.local.port, [&](const PortClaim& other) {
    const bool overlaps = claim.accepts(other.local.address) || other.accepts(claim.local.address);
    const bool shares_address = claim.reuse_address && other.reuse_address &&
                                (receivers_share_ || other.receiver_ == nullptr);
    const bool shares_port = claim.reuse_port && other.reuse_port && claim.uid == other.uid;
    return &other != &claim && overlaps && !shares_address && !shares_port;
  });
}

// Ports are given out in turn, so one that a program has just closed, to bind it again in a
// moment, stays free.
Result<u16> PortTable::find_free_port(u16 avoided) {
  u16& port = last_ephemeral_port_;
  for (int tries = kFirstEphemeralPort; tries <= kLastEphemeralPort; ++tries) {
    port = port == kLastEphemeralPort ? kFirstEphemeralPort : port + 1;
    if (port != avoided && !claims_.contains(port)) return port;
  }
  return Errno{EADDRINUSE};
}

Status PortTable::bind(PortClaim& claim) {
  if (claim.local.port == 0) {
    claim.local.port = TRY(find_free_port(claim.remote.port));
  } else if (conflicts(claim)) {
    return Errno{EADDRINUSE};
  }
  share(claim);
  return {};
}

void PortTable::share(PortClaim& claim) {
  NORN_CHECK(!claim.held());
  claim.table_ = this;
  claim.entry_ = claims_.emplace(claim.local.port, &claim);
}

Status PortTable::start_receiving(PortClaim& claim, Socket& socket) {
  if (conflicts(claim)) return Errno{EADDRINUSE};
  claim.receiver_ = &socket;
  receivers_.emplace(claim.local.port, &claim);
  return {};
}

void PortTable::stop_receiving(PortClaim& claim) {
  if (claim.receiver_ == nullptr) return;
  auto entry = receivers_.lower_bound(claim.local.port);
  while (entry->second != &claim) ++entry;
  receivers_.erase(entry);
  claim.receiver_ = nullptr;
}

Socket* PortTable::find_receiver(const Endpoint& local, const Endpoint& remote) const {
  std::vector<const PortClaim*> best;
  int best_quality = 1;
  for (auto [entry, last] = receivers_.equal_range(local.port); entry != last; ++entry) {
    const int quality = match_quality(*entry->second, local, remote);
    if (quality > best_quality) best.clear();
    if (quality >= best_quality) best.push_back(entry->second);
    best_quality = std::max(best_quality, quality);
  }
  if (best.empty()) return nullptr;
  if (!best.back()->reuse_port) return best.back()->receiver_;
  const u64 flow = hash64(remote.address.bytes.data(), remote.address.bytes.size(), remote.port);
  return best[flow % best.size()]->receiver_;
}

std::vector<Socket*> PortTable::find_all_receivers(const Endpoint& local,
                                                   const Endpoint& remote) const {
  std::vector<Socket*> all;
  for (auto [entry, last] = receivers_.equal_range(local.port); entry != last; ++entry) {
    if (match_quality(*entry->second, local, remote) > 0) all.push_back(entry->second->receiver_);
  }
  return all;
}

bool PortTable::has_connection(const Endpoint& local, const Endpoint& remote) const {
  return any_on_port(claims_, local.port, [&](const PortClaim& claim) {
    return claim.local == local && claim.remote == remote;
  });
}

}  // namespace norn::kernel
