// The part of UnixSocket that passes files and credentials.

#include "kernel/fs/fd_table.h"
#include "kernel/net/bytes.h"
#include "kernel/net/unix_socket.h"
#include "kernel/task/container.h"

namespace norn::kernel {
namespace {

// Linux's SCM_MAX_FD.
constexpr size_t kFilesPerMessageMax = 253;

Status parse_files(Task& task, std::string_view data, std::vector<FilePtr>& files) {
  if (files.size() + data.size() / sizeof(Fd) > kFilesPerMessageMax) return Errno{EINVAL};
  for (; data.size() >= sizeof(Fd); data.remove_prefix(sizeof(Fd))) {
    files.push_back(TRY(task.files().find_any(from_bytes<Fd>(data))));
  }
  const Credentials& who = task.credentials;
  if (task.container().net->network->files_in_flight > task.process().limit(RLIMIT_NOFILE) &&
      !who.can(CAP_SYS_RESOURCE) && !who.can(CAP_SYS_ADMIN)) {
    return Errno{ETOOMANYREFS};
  }
  return {};
}

Result<ucred> parse_credentials(Task& task, std::string_view data) {
  const auto claimed = from_bytes<ucred>(data);
  if (data.size() != sizeof claimed || claimed.uid == ~Uid{0} || claimed.gid == ~Gid{0}) {
    return Errno{EINVAL};
  }
  const Credentials& who = task.credentials;
  if ((claimed.pid != task.process().pid && !who.can(CAP_SYS_ADMIN)) ||
      (!who.uid.has(claimed.uid) && !who.can(CAP_SETUID)) ||
      (!who.gid.has(claimed.gid) && !who.can(CAP_SETGID))) {
    return Errno{EPERM};
  }
  if (task.container().find_process(claimed.pid) == nullptr) return Errno{ESRCH};
  return claimed;
}

}  // namespace

Result<UnixSocket::Extras> UnixSocket::parse_extras(Task& task,
                                                    const std::vector<ControlMessage>& control) {
  Extras extras{{task.process().pid, task.credentials.uid.real, task.credentials.gid.real}};
  for (const ControlMessage& item : control) {
    if (item.is(SOL_SOCKET, SCM_RIGHTS)) {
      TRY(parse_files(task, item.data, extras.files));
    } else if (item.is(SOL_SOCKET, SCM_CREDENTIALS)) {
      extras.credentials = TRY(parse_credentials(task, item.data));
    } else if (item.level == SOL_SOCKET) {
      return Errno{EINVAL};
    }
  }
  return extras;
}

// Sockets that only each other's inboxes hold can never be received. Linux looks for them
// whenever a Unix socket closes while files are in flight, and empties those inboxes.
void UnixSocket::collect_garbage(NetNamespace& net) {
  if (net.network->files_in_flight == 0 || net.network->is_releasing()) return;
  const auto for_each_file = [](const UnixSocket& holder, auto visit) {
    for (const Packet& packet : holder.inbox_) std::ranges::for_each(packet.extras.files, visit);
  };

  std::vector<Ptr> holders;
  std::map<const File*, long> queued_references;  // Only ever looked up.
  for (Socket* socket : net.sockets) {
    if (socket->kind().family != AF_UNIX || socket->weak_from_this().expired()) continue;
    auto& holder = static_cast<UnixSocket&>(*socket);
    if (holder.inbox_.empty()) continue;
    holders.push_back(holder.self());
    for_each_file(holder, [&](const FilePtr& file) { ++queued_references[file.get()]; });
  }

  std::map<const File*, const UnixSocket*> unreached;
  std::vector<const UnixSocket*> reached;
  for (const Ptr& holder : holders) {
    if (holder.use_count() - 1 > queued_references[holder.get()]) {
      reached.push_back(holder.get());
    } else {
      unreached.emplace(holder.get(), holder.get());
    }
  }
  for (size_t i = 0; i < reached.size(); ++i) {
    for_each_file(*reached[i], [&](const FilePtr& file) {
      if (const auto node = unreached.extract(file.get())) reached.push_back(node.mapped());
    });
  }

  std::vector<FilePtr> garbage;
  for (const Ptr& holder : holders) {
    if (!unreached.contains(holder.get())) continue;
    for (Packet& packet : holder->inbox_) {
      for (FilePtr& file : std::exchange(packet.extras.files, {}))
        garbage.push_back(std::move(file));
    }
  }
  holders.clear();
  net.network->release_in_flight(std::move(garbage));
}

}  // namespace norn::kernel
