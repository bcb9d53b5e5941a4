#include "kernel/net/guest_message.h"

#include "kernel/fs/fd_table.h"
#include "kernel/net/bytes.h"
#include "kernel/task/task.h"

namespace norn::kernel {
namespace {

// The default of net.core.optmem_max.
constexpr size_t kControlBytesMax = 20'480;

// struct cmsghdr, without its flexible array.
struct ControlHeader {
  size_t length;  // With the header, and without the padding that follows.
  int level;
  int type;
};

class ControlWriter {
 public:
  ControlWriter(Task& task, GuestBytes start, size_t room)
      : task_(task), start_(start), room_(start ? room : 0) {}

  size_t used() const { return used_; }
  bool truncated() const { return truncated_; }

  void add(const ControlMessage& item) {
    const size_t whole = sizeof(ControlHeader) + item.data.size();
    const size_t length = std::min(whole, room_ - used_);
    if (length < whole) truncated_ = true;
    if (length < sizeof(ControlHeader)) return;
    const std::string bytes = to_bytes(ControlHeader{length, item.level, item.type}) + item.data;
    if (!task_.memory().write(start_.address + used_, bytes.data(), length).ok()) return;
    used_ = std::min(room_, used_ + CMSG_ALIGN(whole));
  }

  // Files that find no room, or no descriptor, are closed.
  void add_files(const std::vector<FilePtr>& files, bool close_on_exec) {
    ControlMessage item{SOL_SOCKET, SCM_RIGHTS};
    for (const FilePtr& file : files) {
      const bool fits = sizeof(ControlHeader) + item.data.size() + sizeof(Fd) <= room_ - used_;
      Result<Fd> fd = fits ? task_.files().add(task_, file, close_on_exec) : Errno{ENOBUFS};
      if (!fd.ok()) {
        truncated_ = true;
        break;
      }
      item.data += to_bytes(fd.value());
    }
    if (!item.data.empty()) add(item);
  }

 private:
  Task& task_;
  GuestBytes start_;
  size_t room_;
  size_t used_ = 0;
  bool truncated_ = false;
};

}  // namespace

Result<std::string> load_bytes(Task& task, GuestBytes from, size_t size) {
  std::string bytes(size, '\0');
  if (size > 0) TRY(task.memory().read(from.address, bytes.data(), size));
  return bytes;
}

Result<SocketAddress> load_address(Task& task, GuestBytes from, int size) {
  if (size < 0 || size > int{sizeof(sockaddr_storage)}) return Errno{EINVAL};
  return load_bytes(task, from, size);
}

Status store_address(Task& task, const SocketAddress& address, GuestBytes to, GuestPtr<int> size) {
  const int room = TRY(task.memory().load(size));
  if (room < 0) return Errno{EINVAL};
  TRY(task.memory().write(to.address, address.data(), std::min<size_t>(room, address.size())));
  return task.memory().store(size, static_cast<int>(address.size()));
}

Result<std::vector<ControlMessage>> load_control(Task& task, GuestBytes from, size_t size) {
  if (size > kControlBytesMax) return Errno{ENOBUFS};
  const std::string bytes = TRY(load_bytes(task, from, size));
  std::vector<ControlMessage> control;
  for (std::string_view rest = bytes; rest.size() >= sizeof(ControlHeader);) {
    const auto header = from_bytes<ControlHeader>(rest);
    if (header.length < sizeof header || header.length > rest.size()) return Errno{EINVAL};
    control.push_back({header.level, header.type,
                       std::string(rest.substr(sizeof header, header.length - sizeof header))});
    rest.remove_prefix(std::min(rest.size(), CMSG_ALIGN(header.length)));
  }
  return control;
}

size_t store_control(Task& task, Incoming& message, GuestBytes to, size_t room) {
  ControlWriter writer(task, to, room);
  for (const ControlMessage& item : message.control) writer.add(item);
  writer.add_files(message.files, message.has(MSG_CMSG_CLOEXEC));
  if (writer.truncated()) message.result_flags |= MSG_CTRUNC;
  return writer.used();
}

}  // namespace norn::kernel
