#pragma once

#include <sys/socket.h>

#include <list>
#include <vector>

#include "kernel/fs/file.h"
#include "kernel/ipc/byte_queue.h"
#include "kernel/net/address.h"

namespace norn::kernel {

struct ControlMessage {
  bool is(int its_level, int its_type) const { return level == its_level && type == its_type; }

  int level = 0;
  int type = 0;
  std::string data;
};

// The arguments of a send.
struct Outgoing {
  bool has(int flag) const { return (flags & flag) != 0; }

  IoBuffer& data;
  int flags = 0;  // MSG_DONTWAIT stands for O_NONBLOCK too.
  SocketAddress destination;
  std::vector<ControlMessage> control;
};

// The arguments and results of a receive.
struct Incoming {
  bool has(int flag) const { return (flags & flag) != 0; }

  IoBuffer& data;
  int flags = 0;
  int result_flags = 0;
  SocketAddress source;
  std::vector<ControlMessage> control;
  std::vector<FilePtr> files;
};

// What a packet of `size` bytes counts for against SO_SNDBUF and SO_RCVBUF: Linux's "truesize".
size_t packet_cost(size_t size);

// Gives `payload` to `message` as one datagram, and returns what the call should.
Result<size_t> copy_datagram(const ByteQueue& payload, Incoming& message);

// The receive queue of a UDP or netlink socket.
class DatagramInbox {
 public:
  explicit DatagramInbox(Kernel& kernel) : kernel_(kernel), overhead_(kernel) {}

  bool empty() const { return datagrams_.empty(); }
  size_t cost() const { return cost_; }
  size_t first_size() const { return empty() ? 0 : datagrams_.front().payload.size(); }

  Status push(std::span<u8> payload, SocketAddress source, std::vector<ControlMessage> control);
  // There must be a datagram. It stays if the message only peeks.
  Result<size_t> pop(Incoming& message);

 private:
  struct Datagram {
    ByteQueue payload;
    SocketAddress source;
    std::vector<ControlMessage> control;
  };

  Kernel& kernel_;
  Charge overhead_;
  std::list<Datagram> datagrams_;
  size_t cost_ = 0;
};

}  // namespace norn::kernel
