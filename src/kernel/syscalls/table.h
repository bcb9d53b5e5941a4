#pragma once

#include <sys/syscall.h>

#include <array>
#include <span>
#include <type_traits>
#include <utility>

#include "kernel/abi/types.h"

namespace norn::kernel {

class Task;

using SyscallArguments = std::array<u64, 6>;

// How --strace prints an argument. It follows from the parameter's type.
enum class ArgumentKind : u8 { kNone, kInt, kLong, kUnsigned, kUnsignedLong, kPointer, kString };

struct Syscall {
  int number = 0;
  Result<long> (*handler)(Task&, const SyscallArguments&) = nullptr;
  std::array<ArgumentKind, 6> arguments{};
  const char* limits = nullptr;  // For the support table: what is not modelled, or null.
};

namespace detail {

template <class T>
constexpr ArgumentKind argument_kind() {
  if constexpr (std::is_same_v<T, GuestString>) return ArgumentKind::kString;
  if constexpr (std::is_class_v<T>) return ArgumentKind::kPointer;
  if constexpr (std::is_unsigned_v<T>) {
    return sizeof(T) == sizeof(u64) ? ArgumentKind::kUnsignedLong : ArgumentKind::kUnsigned;
  }
  return sizeof(T) == sizeof(u64) ? ArgumentKind::kLong : ArgumentKind::kInt;
}

template <class T>
constexpr T from_register(u64 value) {
  if constexpr (std::is_class_v<T>) {
    return T{value};
  } else {
    return static_cast<T>(value);
  }
}

template <class T>
Result<long> to_register(Result<T> result) {
  return static_cast<long>(TRY(std::move(result)));
}
inline Result<long> to_register(Status status) {
  TRY(status);
  return 0;
}

template <auto Handler, class Return, class... Parameters>
constexpr Syscall describe(int number, const char* limits, Return (*)(Task&, Parameters...)) {
  const auto call = [](Task& task, const SyscallArguments& arguments) {
    return [&]<size_t... Index>(std::index_sequence<Index...>) {
      return to_register(Handler(task, from_register<Parameters>(arguments[Index])...));
    }
    (std::index_sequence_for<Parameters...>{});
  };
  return {number, call, {argument_kind<Parameters>()...}, limits};
}

}  // namespace detail

// A table row. The handler takes the task and then integers, Fds or GuestPtrs, and returns a
// Status or a Result of an integer or Fd.
template <auto Handler>
constexpr Syscall row(int number, const char* limits = nullptr) {
  return detail::describe<Handler>(number, limits, Handler);
}

// Each file of this folder defines one family, and syscalls/families.h lists them.
using SyscallFamily = std::span<const Syscall>;

}  // namespace norn::kernel
