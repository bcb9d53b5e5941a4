#pragma once

#include <algorithm>
#include <cstring>
#include <string>
#include <string_view>

namespace norn::kernel {

// Addresses, option values and control messages are structures whose type and size the guest
// chooses, so they travel as strings of bytes.

// Padding becomes zeros.
template <class T>
std::string to_bytes(T value) {
#if __has_builtin(__builtin_clear_padding)
  __builtin_clear_padding(&value);
#endif
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// What `bytes` is too short for is zero.
template <class T>
T from_bytes(std::string_view bytes) {
  T value{};
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

// The text before the first NUL.
inline std::string_view until_nul(std::string_view bytes) {
  return bytes.substr(0, bytes.find('\0'));
}

}  // namespace norn::kernel
