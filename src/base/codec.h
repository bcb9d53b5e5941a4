#pragma once

#include <cstring>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/fields.h"
#include "base/types.h"

// Turns plain structs into bytes and back, for messages between norn's processes and for its
// files. Fields are found by the compiler and written in order, so a struct needs no code of its
// own, and a change to one that is stored needs a new timeline::kFormatVersion.
namespace norn::codec {

template <class T, template <class...> class Template>
inline constexpr bool kIs = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool kIs<Template<Arguments...>, Template> = true;

class Writer {
 public:
  template <class T>
  void write(const T& value) {
    if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (std::is_same_v<T, std::string>) {
      write<u64>(value.size());
      bytes_ += value;
    } else if constexpr (kIs<T, std::vector> || kIs<T, std::map>) {
      write<u64>(value.size());
      for (const auto& element : value) write(element);
    } else if constexpr (kIs<T, std::optional>) {
      write(value.has_value());
      if (value) write(*value);
    } else if constexpr (kIs<T, std::variant>) {
      write<u8>(value.index());
      std::visit([this](const auto& alternative) { this->write(alternative); }, value);
    } else if constexpr (requires { std::tuple_size<T>::value; }) {
      std::apply([this](const auto&... parts) { (this->write(parts), ...); }, value);
    } else {
      write(fields_of(value));
    }
  }

  std::string take() { return std::move(bytes_); }

 private:
  std::string bytes_;
};

// Takes any bytes. It allocates no more than a fixed multiple of their number.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  template <class T>
  void read(T& value) {
    if constexpr (std::is_same_v<T, bool>) {
      value = next<u8>() != 0;
    } else if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
      const std::string_view bytes = take(sizeof value);
      if (ok_) std::memcpy(&value, bytes.data(), sizeof value);
    } else if constexpr (std::is_same_v<T, std::string>) {
      value = take(next<u64>());
    } else if constexpr (kIs<T, std::vector>) {
      for (u64 left = next<u64>(); ok_ && left > 0; --left) read(value.emplace_back());
    } else if constexpr (kIs<T, std::map>) {
      for (u64 left = next<u64>(); ok_ && left > 0; --left) {
        read(value[next<typename T::key_type>()]);
      }
    } else if constexpr (kIs<T, std::optional>) {
      if (next<bool>()) value = next<typename T::value_type>();
    } else if constexpr (kIs<T, std::variant>) {
      read_alternative<0>(value, next<u8>());
    } else if constexpr (requires { std::tuple_size<T>::value; }) {
      std::apply([this](auto&... parts) { (this->read(parts), ...); }, value);
    } else {
      auto fields = fields_of(value);
      read(fields);
    }
  }

  template <class T>
  T next() {
    T value{};
    read(value);
    return value;
  }

  bool read_exactly_all() const { return ok_ && rest_.empty(); }

 private:
  template <size_t Index, class Variant>
  void read_alternative(Variant& value, size_t wanted) {
    if constexpr (Index == std::variant_size_v<Variant>) {
      ok_ = false;
    } else if (Index == wanted) {
      read(value.template emplace<Index>());
    } else {
      read_alternative<Index + 1>(value, wanted);
    }
  }

  std::string_view take(u64 size) {
    ok_ = ok_ && size <= rest_.size();
    if (!ok_) return {};
    const std::string_view bytes = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return bytes;
  }

  std::string_view rest_;
  bool ok_ = true;
};

template <class T>
std::string encode(const T& value) {
  Writer writer;
  writer.write(value);
  return writer.take();
}

template <class T>
std::optional<T> decode(std::string_view bytes) {
  Reader reader(bytes);
  T value = reader.next<T>();
  if (!reader.read_exactly_all()) return std::nullopt;
  return value;
}

}  // namespace norn::codec
