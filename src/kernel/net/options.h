#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kernel/abi/types.h"

namespace norn::kernel {

class Task;

struct SocketKind {
  int family = 0;
  int type = 0;
  int protocol = 0;
};

// What setsockopt can set. An accepted TCP socket starts with a copy of its listener's.
class SocketOptions {
 public:
  // The defaults of net.core.somaxconn and net.core.rmem_default (and of wmem_default).
  static constexpr u32 kBacklogMax = 4096;
  static constexpr int kDefaultBufferBytes = 212'992;

  Status set(Task& task, SocketKind kind, int level, int name, std::string_view value);
  Result<std::string> get(Task& task, SocketKind kind, int level, int name) const;
  // For the many options that are a plain integer.
  int value(int level, int name) const;
  // Quicker, for a flag that starts off.
  bool is_on(int level, int name) const;

  // These are apart from the rest because every send or receive reads them.
  int send_buffer = kDefaultBufferBytes;
  int receive_buffer = kDefaultBufferBytes;
  int receive_low_water = 1;
  Nanos send_timeout = kNever;
  Nanos receive_timeout = kNever;

  bool send_buffer_is_set = false;
  bool lingers = false;
  int linger_seconds = 0;
  std::string bound_device;
  std::string congestion_control = "cubic";

 private:
  struct Setting {
    int level;
    int name;
    int value;
  };

  Status set_at_socket_level(Task& task, SocketKind kind, int name, std::string_view value);
  Status set_buffer(Task& task, int name, int bytes);
  Status set_integer(Task& task, SocketKind kind, int level, int name, std::string_view value);

  std::vector<Setting> settings_;  // Those that have been set.
};

}  // namespace norn::kernel
