#pragma once

#include <string>
#include <string_view>

#include "base/types.h"

namespace norn::timeline {

// Raise it with any change to a struct that is stored in a file.
constexpr u32 kFormatVersion = 1;

// The most that a file may hold once unpacked. Nearly all of a large one is standard input.
constexpr u64 kPayloadBytesMax = kGiB;

struct FileKind {
  std::string_view magic;  // Eight bytes.
  std::string_view name;   // For messages.
};

// Writes the payload compressed, behind a header with the versions and a checksum, for its owner's
// eyes only.
void write_sealed(const std::string& path, const FileKind& kind, std::string_view payload);

// Returns the payload, or throws UserError with what is wrong with the file.
std::string read_sealed(const std::string& path, const FileKind& kind);

// For a payload that makes no sense.
[[noreturn]] void throw_damaged(const std::string& path, std::string_view reason);

}  // namespace norn::timeline
