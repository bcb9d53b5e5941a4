// A guest that misbehaves in the way that its first argument names.

#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

namespace {

// The status of a guest that was refused more of something.
constexpr int kMetLimit = 42;

int spin() {
  while (true) asm volatile("");
}

int fork_without_end() {
  while (true) {
    const pid_t child = fork();
    if (child < 0) return kMetLimit;
    if (child == 0) pause();
  }
}

int allocate_without_end() {
  constexpr size_t kChunkBytes = 1 << 20;
  while (true) {
    void* chunk =
        mmap(nullptr, kChunkBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (chunk == MAP_FAILED) return kMetLimit;
    std::memset(chunk, 1, kChunkBytes);
  }
}

// A call that only the OProfile profiler made, and that norn has no model of.
int call_unknown() {
  constexpr long kLookupDcookie = 212;
  syscall(kLookupDcookie, 0, nullptr, 0);
  return 1;
}

// Two bugs that end in the same place, inside abort().
[[noreturn]] __attribute__((noinline)) void common_bug() { std::abort(); }
[[noreturn]] __attribute__((noinline)) void rare_bug() { std::abort(); }

int abort_somewhere() {
  constexpr int kRareOdds = 50;
  if (arc4random_uniform(kRareOdds) == 0) rare_bug();
  common_bug();
}

}  // namespace

int main(int count, char** arguments) {
  const std::string_view mode = count > 1 ? arguments[1] : "";
  if (mode == "spin") return spin();
  if (mode == "fork") return fork_without_end();
  if (mode == "allocate") return allocate_without_end();
  if (mode == "unsupported") return call_unknown();
  if (mode == "abort") return abort_somewhere();
  if (mode == "pause") return pause();
  if (mode == "crash") return raise(SIGSEGV);
  return EXIT_FAILURE;
}
