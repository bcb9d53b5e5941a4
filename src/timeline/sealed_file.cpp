#include "timeline/sealed_file.h"

#include <fmt/core.h>
#include <zstd.h>

#include <cstring>

#include "base/error.h"
#include "base/hash.h"
#include "base/host_io.h"
#include "timeline/timeline.h"

namespace norn::timeline {
namespace {

// The first two fields keep their places in every format.
struct Header {
  char magic[8];
  u32 format;
  u32 simulation;
  u64 payload_bytes;
  u64 packed_bytes;
  u64 checksum;  // Of the fields above and the packed bytes.
};

u64 checksum_of(const Header& header, std::string_view packed) {
  return hash64(packed, hash64(&header, offsetof(Header, checksum)));
}

Header read_header(const std::string& path, const FileKind& kind, std::string_view bytes) {
  if (bytes.empty()) throw UserError(fmt::format("{} is empty", path));
  if (!kind.magic.starts_with(bytes.substr(0, kind.magic.size()))) {
    throw UserError(fmt::format("{} is not a {}", path, kind.name));
  }
  Header header{};
  if (bytes.size() < sizeof header) throw UserError(fmt::format("{} is truncated", path));
  std::memcpy(&header, bytes.data(), sizeof header);
  if (header.format != kFormatVersion) {
    throw UserError(fmt::format(
        "{} was written by {} norn: its format is {}, and this one reads {}", path,
        header.format > kFormatVersion ? "a newer" : "an older", header.format, kFormatVersion));
  }
  return header;
}

}  // namespace

void write_sealed(const std::string& path, const FileKind& kind, std::string_view payload) {
  if (payload.size() > kPayloadBytesMax) {
    throw UserError(fmt::format("cannot write {}: it would be over the limit of {} MiB", path,
                                kPayloadBytesMax / kMiB));
  }
  std::string packed(ZSTD_compressBound(payload.size()), '\0');
  const size_t size = ZSTD_compress(packed.data(), packed.size(), payload.data(), payload.size(),
                                    ZSTD_CLEVEL_DEFAULT);
  if (ZSTD_isError(size) != 0) throw InternalError(ZSTD_getErrorName(size));
  packed.resize(size);

  Header header{{}, kFormatVersion, kSimulationVersion, payload.size(), packed.size(), 0};
  kind.magic.copy(header.magic, sizeof header.magic);
  header.checksum = checksum_of(header, packed);
  packed.insert(0, reinterpret_cast<const char*>(&header), sizeof header);
  write_file(path, packed, Readers::kOwner);
}

std::string read_sealed(const std::string& path, const FileKind& kind) {
  const std::string bytes = read_file(path, sizeof(Header) + ZSTD_compressBound(kPayloadBytesMax));
  const Header header = read_header(path, kind, bytes);
  const std::string_view packed = std::string_view(bytes).substr(sizeof header);
  if (packed.size() < header.packed_bytes) throw UserError(fmt::format("{} is truncated", path));
  if (header.checksum != checksum_of(header, packed)) throw_damaged(path, "its checksum is wrong");
  if (header.simulation != kSimulationVersion) {
    throw UserError(fmt::format(
        "{} needs the norn that wrote it: its simulation version is {}, and this one's is {}", path,
        header.simulation, kSimulationVersion));
  }
  if (header.payload_bytes > kPayloadBytesMax) throw_damaged(path, "it claims too many bytes");

  std::string payload(header.payload_bytes, '\0');
  if (ZSTD_decompress(payload.data(), payload.size(), packed.data(), packed.size()) !=
      payload.size()) {
    throw_damaged(path, "it does not unpack");
  }
  return payload;
}

void throw_damaged(const std::string& path, std::string_view reason) {
  throw UserError(fmt::format("{} is damaged: {}", path, reason));
}

}  // namespace norn::timeline
