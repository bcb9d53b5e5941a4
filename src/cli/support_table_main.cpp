// Prints docs/system-calls.md from the system call table.

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "kernel/syscalls/dispatch.h"

namespace {

constexpr const char* kIntroduction = R"(# System calls

This page is generated from the system call table: `build/libexec/norn/support_table` prints it.

Guests see Linux 6.1 on x86-64. A call or sub-operation that norn does not model returns an error
that Linux could return, and is named under `unsupported` in `--stats` and `results.json`.
)";

void print_list(const char* heading, std::vector<std::string> names) {
  constexpr size_t kLineWidth = 100;
  std::ranges::sort(names);
  fmt::print("\n## {} ({})\n\n", heading, names.size());
  std::string line;
  for (const std::string& name : names) {
    if (line.size() + name.size() + 3 > kLineWidth) fmt::print("{}\n", std::exchange(line, ""));
    line += fmt::format("{}`{}`", line.empty() ? "" : " ", name);
  }
  fmt::print("{}\n", line);
}

}  // namespace

int main() {
  std::vector<std::string> whole;
  std::vector<std::string> limited;
  std::vector<std::string> missing;
  for (norn::u32 number = 0; number < norn::kernel::kSyscallCount; ++number) {
    const std::string name = norn::kernel::syscall_name(number);
    const norn::kernel::Syscall* call = norn::kernel::find_syscall(number);
    if (call == nullptr) {
      if (!name.starts_with("syscall ")) missing.push_back(name);
    } else if (call->limits == nullptr) {
      whole.push_back(name);
    } else {
      limited.push_back(fmt::format("| `{}` | {} |", name, call->limits));
    }
  }
  std::ranges::sort(limited);
  fmt::print(kIntroduction);
  print_list("Modelled", whole);
  fmt::print("\n## Modelled with limits ({})\n\n| Call | Limit |\n|---|---|\n{}\n", limited.size(),
             fmt::join(limited, "\n"));
  print_list("Not modelled: ENOSYS", missing);
}
