#pragma once

#include <cerrno>
#include <concepts>
#include <optional>
#include <type_traits>
#include <utility>

#include "base/check.h"

namespace norn {

// A Linux error number, written `Errno{EINVAL}`.
enum class Errno : int {};

// A value, or the error that a guest's call earned.
template <class T>
class [[nodiscard]] Result {
 public:
  Result(Errno error) : error_(error) {}
  template <class U = T>
  requires std::convertible_to<U, T> Result(U&& value)
      : value_(std::in_place, std::forward<U>(value)) {}
  template <class U>
  requires(!std::same_as<U, T> && std::convertible_to<U, T>) Result(Result<U>&& other)
      : error_(other.error()) {
    if (other.ok()) value_ = std::move(other).value();
  }

  bool ok() const { return value_.has_value(); }
  Errno error() const { return error_; }
  bool is(int error_number) const { return error_ == Errno{error_number}; }

  T& value() & {
    NORN_CHECK(ok());
    return *value_;
  }
  T value() && { return std::move(value()); }
  T value_or(T fallback) const { return value_.value_or(std::move(fallback)); }

 private:
  std::optional<T> value_;
  Errno error_{};
};

// Success, written `return {};`, or an error.
class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(Errno error) : error_(error) {}

  bool ok() const { return error_ == Errno{}; }
  Errno error() const { return error_; }
  bool is(int error_number) const { return error_ == Errno{error_number}; }
  void value() const { NORN_CHECK(ok()); }
  // For the places where Linux, too, goes on after the failure.
  void ignore() const {}

 private:
  Errno error_{};
};

}  // namespace norn

// Unwraps a Result or Status, or returns its error from the enclosing function.
#define TRY(...)                           \
  ({                                       \
    auto tried = (__VA_ARGS__);            \
    if (!tried.ok()) return tried.error(); \
    std::move(tried).value();              \
  })
