#include "kernel/net/unix_socket.h"

#include <fmt/core.h>
#include <sys/un.h>

#include "kernel/fs/services.h"
#include "kernel/net/bytes.h"

namespace norn::kernel {
namespace {

// net.unix.max_dgram_qlen, as systemd sets it.
constexpr size_t kDatagramsQueuedMax = 512;
// Automatic names are five hexadecimal digits.
constexpr u32 kAutomaticNames = 1 << 20;

Result<std::string> parse_name(const SocketAddress& address) {
  if (address.size() <= sizeof(sa_family_t) || address.size() > sizeof(sockaddr_un) ||
      family_of(address) != AF_UNIX) {
    return Errno{EINVAL};
  }
  const std::string_view name = std::string_view(address).substr(sizeof(sa_family_t));
  return std::string(name[0] == '\0' ? name : until_nul(name));
}

template <class Map>
UnixSocket* find_in(const Map& sockets, const typename Map::key_type& key) {
  const auto found = sockets.find(key);
  return found == sockets.end() ? nullptr : found->second;
}

}  // namespace

UnixSocket::~UnixSocket() {
  if (owns_abstract_name_) net_->abstract_names.erase({kind_.type, name_});
  if (node_ != 0) net_->network->unix_nodes.erase(node_);
  if (const Ptr peer = peer_.lock(); peer != nullptr && !is_datagram()) {
    const bool was_never_accepted = inode().number == 0;
    if (!inbox_.empty() || was_never_accepted) peer->error_ = Errno{ECONNRESET};
    peer->peer_name_ = name_;
    peer->shut_ = kBothDirections;
    peer->waiters_.notify();
  }
  room_waiters_.notify();
  unaccepted_.clear();
  drop_packets();
  collect_garbage(*net_);
}

std::shared_ptr<const UnixSocket::Identity> UnixSocket::identity_of(const Task& task) {
  const Credentials& who = task.credentials;
  return std::make_shared<const Identity>(
      Identity{{task.process().pid, who.uid.effective, who.gid.effective}, who.groups});
}

SocketAddress UnixSocket::to_address(const std::string& name) {
  SocketAddress address = to_bytes(sa_family_t{AF_UNIX}) + name;
  if (!name.empty() && name[0] != '\0') address += '\0';
  return address;
}

SocketAddress UnixSocket::name() const { return to_address(name_); }

Result<SocketAddress> UnixSocket::peer_name() const {
  if (!is_connected_) return Errno{ENOTCONN};
  const Ptr peer = peer_.lock();
  return to_address(peer ? peer->name_ : peer_name_);
}

Status UnixSocket::bind_abstract(const std::string& name) {
  if (!net_->abstract_names.try_emplace({kind_.type, name}, this).second) return Errno{EADDRINUSE};
  owns_abstract_name_ = true;
  name_ = name;
  return {};
}

// There are more such names than there can be sockets.
void UnixSocket::bind_automatically() {
  while (name_.empty()) {
    bind_abstract('\0' + fmt::format("{:05x}", ++net_->last_automatic_name % kAutomaticNames))
        .ignore();
  }
}

void UnixSocket::bind_if_passing_credentials() {
  if (flag(SOL_SOCKET, SO_PASSCRED)) bind_automatically();
}

Status UnixSocket::bind(Task& task, const SocketAddress& address) {
  if (address == to_address("")) {
    bind_automatically();
    return {};
  }
  const std::string name = TRY(parse_name(address));
  if (!name_.empty()) return Errno{name == name_ && node_ != 0 ? EADDRINUSE : EINVAL};
  if (name[0] == '\0') return bind_abstract(name);
  node_ = TRY(create_socket_node(task, name));
  net_->network->unix_nodes.emplace(node_, this);
  name_ = name;
  return {};
}

Result<UnixSocket::Ptr> UnixSocket::look_up(Task& task, const SocketAddress& address) const {
  const std::string name = TRY(parse_name(address));
  UnixSocket* found = name[0] == '\0'
                          ? find_in(net_->abstract_names, {kind_.type, name})
                          : find_in(net_->network->unix_nodes, TRY(find_socket_node(task, name)));
  if (found == nullptr) return Errno{ECONNREFUSED};
  if (found->kind_.type != kind_.type) return Errno{EPROTOTYPE};
  return found->self();
}

void UnixSocket::set_peer(UnixSocket& peer, std::shared_ptr<const Identity> identity) {
  is_connected_ = true;
  peer_ = peer.self();
  peer_name_ = peer.name_;
  peer_identity_ = std::move(identity);
}

Status UnixSocket::pair_with(Task& task, Socket& other) {
  auto& peer = static_cast<UnixSocket&>(other);
  set_peer(peer, identity_of(task));
  peer.set_peer(*this, peer_identity_);
  return {};
}

bool UnixSocket::accepts_datagrams_from(const UnixSocket& sender) const {
  return !is_connected_ || peer_.lock().get() == &sender;
}

bool UnixSocket::is_full_for(const UnixSocket& sender) const {
  if (is_listening()) return unaccepted_.size() > backlog_;
  return inbox_.size() > kDatagramsQueuedMax && peer_.lock().get() != &sender;
}

// Sleeping must not keep the target open.
Status UnixSocket::await_room_in(Task& task, Ptr target, Nanos deadline) {
  WaitQueue& queue = target->room_waiters_;
  const WeakPtr watched = std::exchange(target, nullptr);
  return await(task, queue, deadline, kAnyEvent, [&] {
    const Ptr socket = watched.lock();
    return socket == nullptr || socket->is_shut(kReceiving) || !socket->is_full_for(*this);
  });
}

Status UnixSocket::connect_datagram(Task& task, const SocketAddress& address) {
  Ptr target;
  if (family_of(address) != AF_UNSPEC) {
    bind_if_passing_credentials();
    target = TRY(look_up(task, address));
    if (!target->accepts_datagrams_from(*this)) return Errno{EPERM};
  }
  const Ptr old_peer = peer_.lock();
  const bool had_another_peer = is_connected_ && (target == nullptr || target != old_peer);
  is_connected_ = false;
  peer_.reset();
  if (target != nullptr) set_peer(*target, peer_identity_);
  if (had_another_peer && !inbox_.empty()) {
    drop_packets();
    if (old_peer && old_peer->peer_.lock() == self()) old_peer->report_error(Errno{ECONNRESET});
  }
  if (room_relay_.linked()) room_relay_.notify(kAnyEvent);
  return {};
}

Status UnixSocket::connect_to_listener(Task& task, UnixSocket& listener) {
  if (is_connected_) return Errno{EISCONN};
  if (is_listening()) return Errno{EINVAL};
  auto server = std::make_shared<UnixSocket>(TRY(Seed::make(listener.net_, kind_)));
  server->name_ = listener.name_;
  server->set_peer(*this, identity_of(task));
  set_peer(*server, listener.own_identity_);
  listener.unaccepted_.push_back(std::move(server));
  listener.waiters_.notify(kDataArrived);
  return {};
}

Status UnixSocket::connect(Task& task, const SocketAddress& address) {
  if (is_datagram()) return connect_datagram(task, address);
  bind_if_passing_credentials();
  const Nanos deadline = deadline_for(options_.send_timeout, nonblocking());
  for (;;) {
    Ptr listener = TRY(look_up(task, address));
    if (!listener->is_listening() || listener->is_shut(kReceiving)) return Errno{ECONNREFUSED};
    if (!listener->is_full_for(*this)) return connect_to_listener(task, *listener);
    TRY(await_room_in(task, std::move(listener), deadline));
  }
}

Status UnixSocket::listen(Task& task, u32 backlog) {
  if (is_datagram()) return Errno{EOPNOTSUPP};
  if (name_.empty() || is_connected_) return Errno{EINVAL};
  own_identity_ = identity_of(task);
  backlog_ = backlog;
  room_waiters_.notify();
  return {};
}

Result<std::shared_ptr<Socket>> UnixSocket::accept(Task& task) {
  if (is_datagram()) return Errno{EOPNOTSUPP};
  if (!is_listening()) return Errno{EINVAL};
  TRY(await(task, deadline_for(options_.receive_timeout, nonblocking()), kReadable,
            [&] { return !unaccepted_.empty() || (is_shut(kReceiving) && !nonblocking()); }));
  if (unaccepted_.empty()) return Errno{EINVAL};
  const Ptr accepted = std::move(unaccepted_.front());
  unaccepted_.pop_front();
  room_waiters_.notify();
  if (flag(SOL_SOCKET, SO_PASSCRED)) {
    TRY(accepted->set_option(task, SOL_SOCKET, SO_PASSCRED, to_bytes(1)));
  }
  return accepted;
}

Status UnixSocket::shut_down(u8 directions) {
  shut_ |= directions;
  waiters_.notify();
  room_waiters_.notify();
  if (const Ptr peer = peer_.lock(); peer != nullptr && !is_datagram()) {
    if ((directions & kReceiving) != 0) peer->shut_ |= kSending;
    if ((directions & kSending) != 0) peer->shut_ |= kReceiving;
    peer->waiters_.notify();
  }
  return {};
}

Result<std::string> UnixSocket::get_option(Task& task, int level, int name) {
  const Identity* identity = is_listening() ? own_identity_.get() : peer_identity_.get();
  if (level == SOL_SOCKET && identity != nullptr) {
    if (name == SO_PEERCRED) return to_bytes(identity->credentials);
    if (name == SO_PEERGROUPS) {
      std::string groups;
      for (const Gid group : identity->groups) groups += to_bytes(group);
      return groups;
    }
  }
  return Socket::get_option(task, level, name);
}

std::optional<SocketSummary> UnixSocket::summary() const {
  const int state = is_connected_ ? TCP_ESTABLISHED : TCP_CLOSE;
  SocketSummary summary = common_summary(is_listening() ? TCP_LISTEN : state);
  summary.unix_name = name_;
  if (const Ptr peer = peer_.lock()) summary.unix_peer_inode = peer->inode().number;
  summary.receive_queue = is_listening() ? unaccepted_.size() : unread_bytes().value();
  summary.send_queue = is_listening() ? backlog_ : outstanding_cost_;
  return summary;
}

u32 UnixSocket::ready(Task& /*task*/) {
  u32 events = common_events();
  if (!inbox_.empty() || !unaccepted_.empty()) events |= kReadable;
  if (is_listening()) return events;
  if (!is_datagram() && !is_connected_) events |= POLLHUP;
  if (!is_writable()) return events;
  if (const Ptr peer = is_datagram() ? peer_.lock() : nullptr; peer && peer->is_full_for(*this)) {
    peer->room_waiters_.add(room_relay_);
    return events;
  }
  return events | kRoomAppeared;
}

}  // namespace norn::kernel
