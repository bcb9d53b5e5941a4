#pragma once

#include <optional>
#include <string>

#include "base/codec.h"

namespace norn::runner {

// Whole messages over a stream socket, which it does not own.
class Channel {
 public:
  explicit Channel(int fd) : fd_(fd) {}

  // If the other side is gone, the next `receive` says so.
  template <class T>
  void send(const T& message) const {
    send_bytes(codec::encode(message));
  }

  // Waits for a message. Gives nothing once the other side is gone.
  template <class T>
  std::optional<T> receive() const {
    const std::optional<std::string> bytes = receive_bytes();
    return bytes ? codec::decode<T>(*bytes) : std::nullopt;
  }

 private:
  void send_bytes(const std::string& bytes) const;
  std::optional<std::string> receive_bytes() const;

  int fd_;
};

}  // namespace norn::runner
