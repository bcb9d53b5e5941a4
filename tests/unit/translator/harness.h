#pragma once

#include <csignal>
#include <map>
#include <memory>
#include <ostream>
#include <set>
#include <string_view>
#include <vector>

#include "translator/translator.h"

namespace norn::translator {

// The part of a Cpu that a test compares.
struct State {
  u64 count = 0;
  u64 rip = 0;
  u64 flags = 0;
  std::array<u64, 16> regs{};

  bool operator==(const State&) const = default;
};
std::ostream& operator<<(std::ostream& out, const State& state);
State state_of(const Cpu& cpu, u64 count);

// The bytes that pairs of hexadecimal digits stand for. Spaces are ignored.
std::vector<u8> from_hex(std::string_view text);

struct HarnessOptions {
  size_t arena_bytes = 64 * kMiB;
  bool coverage = false;
  CodeRegion::Kind scratch_kind = CodeRegion::Kind::kPrivate;
};

// Runs code of the test program itself, and code placed in a few scratch pages, as a guest.
class Harness final : CodeSource, Observer, Pinned {
 public:
  // These are the same in every harness, so that results can be compared. The pages before and
  // after each range are inaccessible.
  static constexpr Range kCode{0x2000'0001'0000, 0x2000'0001'4000};
  static constexpr Range kData{0x2000'0002'0000, 0x2000'0004'0000};
  static constexpr Range kStack{0x2000'0010'0000, 0x2000'0014'0000};
  static constexpr ContentId kProgram = 1;

  explicit Harness(const HarnessOptions& options = {});
  ~Harness() override;

  // Zeroes the data and the stack, and returns a thread that is about to run `pc`.
  static Cpu start(u64 pc);
  // The same for a call of `function`, which returns to `returned()`.
  static Cpu call(u64 (*function)(u64), u64 argument);
  // The address of a `syscall`.
  static u64 returned();

  // Writes scratch code as a system call would.
  void place(u64 address, const std::vector<u8>& code);
  Location location_of(u64 pc);

  Exit run(Cpu& cpu, const RunOptions& options = {.budget = UINT64_MAX});
  Translator& translator() { return *translator_; }
  SpaceCode& space() { return *space_; }

  std::optional<CodeRegion> code_at(u64 address) override;

  std::vector<CodeRegion> regions;
  std::multiset<std::pair<Location, bool>> edges;
  std::vector<Access> accesses;
  u64 write_faults = 0;
  u64 fetches = 0;

 private:
  size_t fetch(u64 address, void* out, size_t size) override;
  void watch(u64 page) override;
  void on_edge(Location branch, bool taken) override { edges.emplace(branch, taken); }
  void on_accesses(std::span<const Access> batch) override;
  static void on_signal(int signal, siginfo_t* info, void* context);

  std::span<u8> arena_;
  std::unique_ptr<Translator> translator_;
  std::unique_ptr<SpaceCode> space_;
};

// The state before each instruction, as the host's processor runs from `cpu` to `returned()`.
std::vector<State> single_step_natively(const Cpu& cpu);

}  // namespace norn::translator
