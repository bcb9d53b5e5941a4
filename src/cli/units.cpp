#include "cli/units.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <optional>
#include <span>
#include <string>

#include "base/error.h"

namespace norn::cli {
namespace {

struct Unit {
  std::string_view suffix;
  u64 factor;
};

// A decimal number times its unit, if that is from 1 to 2^62.
std::optional<u64> parse_quantity(std::string_view text, std::span<const Unit> units) {
  double number = 0;
  const auto [rest, error] =
      std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed);
  const auto unit = std::ranges::find(units, std::string_view(rest, text.end()), &Unit::suffix);
  if (error != std::errc() || unit == units.end()) return std::nullopt;
  const double value = std::round(number * static_cast<double>(unit->factor));
  if (std::isnan(value) || value < 1 || value > 0x1p62) return std::nullopt;
  return static_cast<u64>(value);
}

[[noreturn]] void refuse(std::string_view option, std::string_view wanted, std::string_view text) {
  throw UserError(fmt::format("{} needs {}, not '{}'", option, wanted, text));
}

}  // namespace

u64 parse_number(std::string_view option, std::string_view text, u64 low, u64 high) {
  u64 number = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || rest != text.end() || number < low || number > high) {
    refuse(option, fmt::format("a whole number from {} to {}", low, high), text);
  }
  return number;
}

u64 parse_size(std::string_view option, std::string_view text) {
  constexpr Unit kUnits[] = {{"", 1}, {"k", kKiB}, {"m", kMiB}, {"g", kGiB}, {"t", 1024 * kGiB}};
  std::string plain(text);
  for (char& c : plain) c = static_cast<char>(std::tolower(static_cast<u8>(c)));
  if (plain.ends_with('b')) plain.resize(plain.size() - (plain.ends_with("ib") ? 2 : 1));
  const std::optional<u64> size = parse_quantity(plain, kUnits);
  if (!size) refuse(option, "a size such as 512M or 10G", text);
  return *size;
}

Nanos parse_time(std::string_view option, std::string_view text, Nanos bare_unit) {
  const Unit units[] = {{"", static_cast<u64>(bare_unit)},
                        {"ms", kMillisecond},
                        {"s", kSecond},
                        {"m", kMinute},
                        {"h", 60 * kMinute}};
  const std::optional<u64> time = parse_quantity(text, units);
  if (!time) refuse(option, "a time above zero with ms, s, m or h, such as 30s", text);
  return static_cast<Nanos>(*time);
}

}  // namespace norn::cli
