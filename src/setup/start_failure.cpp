#include "setup/start_failure.h"

#include <elf.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <optional>
#include <sstream>

#include "setup/content_store.h"

namespace norn::setup {
namespace {

using Reason = std::optional<std::string>;

// Linux reads this much of a script's first line, and follows this many interpreters.
constexpr size_t kScriptHeadBytes = 256;
constexpr int kInterpretersMax = 5;

constexpr std::pair<u16, std::string_view> kMachines[] = {
    {EM_AARCH64, "AArch64"}, {EM_ARM, "ARM"},       {EM_RISCV, "RISC-V"}, {EM_PPC64, "PowerPC"},
    {EM_PPC, "PowerPC"},     {EM_S390, "IBM s390"}, {EM_MIPS, "MIPS"},
};

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

// The first file of that name on the guest's PATH, or empty.
std::string search_path(const timeline::Setup& setup) {
  for (const std::string& variable : setup.environment) {
    if (!variable.starts_with("PATH=")) continue;
    std::istringstream folders(variable.substr(std::strlen("PATH=")));
    for (std::string folder; std::getline(folders, folder, ':');) {
      std::string path = fmt::format("{}/{}", folder.empty() ? "." : folder, setup.arguments[0]);
      if (exists(path)) return path;
    }
  }
  return "";
}

std::string read_at(int fd, u64 offset, size_t size) {
  std::string bytes(size, '\0');
  bytes.resize(std::max<ssize_t>(0, pread(fd, bytes.data(), size, static_cast<off_t>(offset))));
  return bytes;
}

Reason wrong_architecture(const Elf64_Ehdr& header) {
  const bool big_endian = header.e_ident[EI_DATA] == ELFDATA2MSB;
  const u16 machine = big_endian ? __builtin_bswap16(header.e_machine) : header.e_machine;
  if (machine == EM_X86_64 && header.e_ident[EI_CLASS] == ELFCLASS64) return std::nullopt;
  if (machine == EM_X86_64 || machine == EM_386) {
    return "is a 32-bit program, and norn runs only x86-64 ones";
  }
  std::string name = fmt::format("ELF machine {}", machine);
  for (const auto& known : kMachines) {
    if (known.first == machine) name = known.second;
  }
  return fmt::format("is built for another architecture ({}), and norn runs only x86-64", name);
}

// Follows a program to its interpreters, until it finds what is wrong.
class Inspector {
 public:
  explicit Inspector(const HostFiles& files) : files_(files) {}

  Reason inspect(const std::string& path) {
    struct stat status {};
    if (::stat(path.c_str(), &status) != 0) {
      return errno == ENOENT ? "was not found" : with_errno("cannot be reached");
    }
    const std::string real_path = canonical_path(path);
    if (!files_.is_visible(real_path)) return "is in a folder that guests cannot see";
    if (S_ISDIR(status.st_mode)) return "is a directory";
    if (!S_ISREG(status.st_mode)) return "is not a regular file";
    if (access(path.c_str(), X_OK) != 0) return "is not executable: permission denied";
    const HostFd file = open_regular_file(real_path);
    if (!file) return with_errno("cannot be read");

    const std::string head = read_at(file.get(), 0, kScriptHeadBytes);
    if (head.empty()) return "is empty";
    if (head.starts_with("#!")) return inspect_script(head);
    if (head.starts_with(ELFMAG)) return inspect_elf(file.get(), head, status.st_size);
    if (head.starts_with("MZ")) return "is a Windows program";
    if (head.starts_with("\xcf\xfa\xed\xfe")) return "is a macOS program";
    return "is neither an ELF program nor a script that begins with #!";
  }

 private:
  Reason inspect_script(const std::string& head) {
    const std::string line = head.substr(2, head.find('\n') - 2);
    if (line.ends_with('\r')) return "has a Windows line ending (CRLF) after its #! line";
    std::string interpreter;
    std::istringstream(line) >> interpreter;
    if (interpreter.empty()) return "names no interpreter after #!";
    return inspect_interpreter(interpreter);
  }

  Reason inspect_elf(int fd, const std::string& head, u64 size) {
    Elf64_Ehdr header{};
    head.copy(reinterpret_cast<char*>(&header), sizeof header);
    const auto is_cut = [&](u64 offset, u64 bytes) {
      return offset > size || bytes > size - offset;
    };
    if (is_cut(0, offsetof(Elf64_Ehdr, e_version))) return "is truncated";
    if (Reason reason = wrong_architecture(header)) return reason;
    if (is_cut(0, sizeof header)) return "is truncated";
    if (header.e_type != ET_EXEC && header.e_type != ET_DYN) {
      return "is an object or core file, not a linked program";
    }
    std::string interpreter;
    for (u64 index = 0; index < header.e_phnum; ++index) {
      Elf64_Phdr segment{};
      const std::string bytes =
          read_at(fd, header.e_phoff + index * sizeof segment, sizeof segment);
      bytes.copy(reinterpret_cast<char*>(&segment), sizeof segment);
      if (bytes.size() < sizeof segment || is_cut(segment.p_offset, segment.p_filesz)) {
        return "is truncated";
      }
      if (segment.p_type == PT_INTERP) {
        interpreter = read_at(fd, segment.p_offset, kPageSize);
        interpreter.resize(std::strlen(interpreter.c_str()));
      }
    }
    return interpreter.empty() ? std::nullopt : inspect_interpreter(interpreter);
  }

  Reason inspect_interpreter(const std::string& path) {
    if (++depth_ > kInterpretersMax) return "has too many levels of interpreters";
    const Reason reason = inspect(path);
    if (!reason) return std::nullopt;
    return fmt::format("needs the interpreter {}, which {}", path, *reason);
  }

  const HostFiles& files_;
  int depth_ = 0;
};

}  // namespace

std::string explain_start_failure(const timeline::Setup& setup, const HostFiles& files, int error) {
  const std::string& name = setup.arguments[0];
  if (name.empty()) return "the command's name is empty";
  const std::string path = name.find('/') == std::string::npos ? search_path(setup) : name;
  if (path.empty()) {
    return fmt::format("{}: command not found{}", name,
                       exists(name) ? fmt::format(" (did you mean ./{}?)", name) : "");
  }
  if (const Reason reason = Inspector(files).inspect(path)) return path + " " + *reason;
  return fmt::format("cannot run {}: {}", path, std::strerror(error));
}

}  // namespace norn::setup
