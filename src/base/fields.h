#pragma once

#include <cstddef>
#include <tuple>

namespace norn {
namespace fields_detail {

struct Anything {
  template <class T>
  operator T() const;
};

// An aggregate has as many fields as the longest list that can initialise it.
template <class T, class... Initialisers>
consteval std::size_t field_count() {
  if constexpr (requires { T{Initialisers{}..., Anything{}}; }) {
    return field_count<T, Initialisers..., Anything>();
  } else {
    return sizeof...(Initialisers);
  }
}

}  // namespace fields_detail

// References to the fields of a plain struct, in order.
template <class T>
auto fields_of(T& value) {
  constexpr std::size_t kCount = fields_detail::field_count<std::remove_const_t<T>>();
  static_assert(kCount <= 16, "add a row below, or split the struct");
  if constexpr (kCount == 0) return std::tie();
#define NORN_FIELDS(count, ...)      \
  if constexpr (kCount == (count)) { \
    auto& [__VA_ARGS__] = value;     \
    return std::tie(__VA_ARGS__);    \
  }
  NORN_FIELDS(1, a)
  NORN_FIELDS(2, a, b)
  NORN_FIELDS(3, a, b, c)
  NORN_FIELDS(4, a, b, c, d)
  NORN_FIELDS(5, a, b, c, d, e)
  NORN_FIELDS(6, a, b, c, d, e, f)
  NORN_FIELDS(7, a, b, c, d, e, f, g)
  NORN_FIELDS(8, a, b, c, d, e, f, g, h)
  NORN_FIELDS(9, a, b, c, d, e, f, g, h, i)
  NORN_FIELDS(10, a, b, c, d, e, f, g, h, i, j)
  NORN_FIELDS(11, a, b, c, d, e, f, g, h, i, j, k)
  NORN_FIELDS(12, a, b, c, d, e, f, g, h, i, j, k, l)
  NORN_FIELDS(13, a, b, c, d, e, f, g, h, i, j, k, l, m)
  NORN_FIELDS(14, a, b, c, d, e, f, g, h, i, j, k, l, m, n)
  NORN_FIELDS(15, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o)
  NORN_FIELDS(16, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)
#undef NORN_FIELDS
}

}  // namespace norn
