#include "kernel/syscalls/strace.h"

#include <fmt/core.h>

#include <climits>
#include <cstring>

#include "kernel/syscalls/dispatch.h"
#include "kernel/task/task_core.h"

namespace norn::kernel {
namespace {

std::string describe_number(i64 value) {
  constexpr i64 kLargestDecimal = 1 << 20;
  return value < kLargestDecimal ? fmt::format("{}", value) : fmt::format("{:#x}", value);
}

std::string quote(std::string_view text) {
  std::string quoted = "\"";
  for (const unsigned char byte : text) {
    const bool plain = byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
    quoted += plain ? std::string(1, static_cast<char>(byte)) : fmt::format("\\x{:02x}", byte);
  }
  return quoted + '"';
}

std::string describe_argument(Task& task, ArgumentKind kind, u64 value) {
  if (kind == ArgumentKind::kInt) return describe_number(static_cast<i32>(value));
  if (kind == ArgumentKind::kUnsigned) return describe_number(static_cast<u32>(value));
  if (kind == ArgumentKind::kString) {
    Result<std::string> text = task.memory().load_string({value}, PATH_MAX);
    if (text.ok()) return quote(text.value());
  }
  return describe_number(static_cast<i64>(value));
}

}  // namespace

std::string describe_call(Task& task, i64 number, const SyscallArguments& arguments) {
  std::string line = fmt::format("[{}] {}(", task.tid, syscall_name(number));
  const Syscall* call = find_syscall(number);
  for (size_t i = 0; call != nullptr && i < arguments.size(); ++i) {
    if (call->arguments[i] == ArgumentKind::kNone) break;
    line += (i == 0 ? "" : ", ") + describe_argument(task, call->arguments[i], arguments[i]);
  }
  return line + ")";
}

std::string describe_result(Task& task, Result<long>& result) {
  const char* error = strerrorname_np(static_cast<int>(result.error()));
  const std::string value = task.core->dying   ? "?"
                            : result.ok()      ? describe_number(result.value())
                            : error == nullptr ? "? (interrupted)"
                                               : fmt::format("-1 {}", error);
  const Nanos now = task.clock().now();
  return fmt::format(" = {} <{}.{:06}>", value, now / kSecond, now % kSecond / kMicrosecond);
}

}  // namespace norn::kernel
