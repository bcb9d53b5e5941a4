#include "base/text.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <cstring>

#include "base/host_io.h"

namespace norn {
namespace {

// Code points above ASCII that are escaped.
constexpr Range kUnprintable[] = {
    {0x80, 0xa0},            // C1 controls.
    {0x2028, 0x202f},        // Line separators and overrides of direction.
    {0x2066, 0x206a},        // Isolates of direction.
    {0xd800, 0xe000},        // Surrogates.
    {0xfffe, 0x10000},       // Not allowed in XML.
    {0x110000, UINT32_MAX},  // Beyond Unicode.
};

// The length of the first character if it may be shown as it is, else 0.
size_t printable_length(std::string_view text) {
  const u8 lead = text[0];
  if (lead < 0x80) return lead >= ' ' && lead != 0x7f ? 1 : 0;
  const size_t length = std::countl_one(lead);
  if (length < 2 || length > 4 || length > text.size()) return 0;
  u32 point = lead & (0x7fU >> length);
  for (const u8 byte : text.substr(1, length - 1)) {
    if ((byte & 0xc0) != 0x80) return 0;
    point = point << 6 | (byte & 0x3f);
  }
  constexpr u32 kFirstOfLength[] = {0, 0, 0x80, 0x800, 0x10000};
  const auto holds_point = [&](Range range) { return range.contains(point); };
  if (point < kFirstOfLength[length] || std::ranges::any_of(kUnprintable, holds_point)) return 0;
  return length;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const size_t length = printable_length(text);
    if (length == 0) {
      result += fmt::format("\\x{:02x}", static_cast<u8>(text[0]));
    } else {
      result += text.substr(0, length);
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

std::string shell_word(std::string_view word) {
  const auto is_plain = [](char c) {
    return std::isalnum(static_cast<u8>(c)) != 0 ||
           std::string_view("%+,-./:=@_").find(c) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string(word);
  std::string result = "'";
  for (const char c : word) result += c == '\'' ? "'\\''" : std::string(1, c);
  return result + "'";
}

std::string shell_words(std::span<const std::string> words) {
  std::string result;
  for (const std::string& word : words) result += (result.empty() ? "" : " ") + shell_word(word);
  return result;
}

std::string signal_name(int number) {
  const char* name = sigabbrev_np(number);
  return name != nullptr ? fmt::format("SIG{}", name) : fmt::format("signal {}", number);
}

void notice(std::string_view message) {
  write_all(STDERR_FILENO, fmt::format("norn: {}\n", printable(message)));
}

}  // namespace norn
