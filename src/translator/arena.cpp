#include "translator/arena.h"

#include <sys/mman.h>

#include <algorithm>

#include "base/check.h"
#include "translator/layout.h"

extern "C" const norn::u8 norn_runtime_start[], norn_runtime_enter[], norn_runtime_miss[],
    norn_runtime_leave[], norn_runtime_copy[], norn_runtime_copy_failed[], norn_runtime_end[];

namespace norn::translator {
namespace {

static_assert(sizeof(Context) <= CONTEXT_BYTES);
static_assert(offsetof(Context, saved_rcx) == CONTEXT_SAVED_RCX);
static_assert(offsetof(Context, saved_rdx) == CONTEXT_SAVED_RDX);
static_assert(offsetof(Context, saved_other) == CONTEXT_SAVED_OTHER);
static_assert(offsetof(Context, exit) == CONTEXT_EXIT);
static_assert(offsetof(Context, target) == CONTEXT_TARGET);
static_assert(offsetof(Context, cpu) == CONTEXT_CPU);
static_assert(offsetof(Context, host_rsp) == CONTEXT_HOST_RSP);
static_assert(offsetof(Context, target_slots) == CONTEXT_TARGET_SLOTS);
static_assert(offsetof(Context, all_targets) == CONTEXT_ALL_TARGETS);
static_assert(offsetof(Cpu, rflags) == CPU_RFLAGS);
static_assert(offsetof(Cpu, fpu) == CPU_YMM);

// More than the longest block, with every probe on each instruction, takes from any zone.
constexpr i64 kBlockBytesMax = 60 * kKiB;
constexpr i64 kBlockLiteralBytesMax = 2 * kKiB;
constexpr u64 kArenaBytesMin = 768 * kKiB;
// All of it must be within reach of a 32-bit displacement.
constexpr u64 kArenaBytesMax = 2 * kGiB - kPageSize;

}  // namespace

Arena::Arena(std::span<u8> memory) : base_(memory.data()) {
  NORN_CHECK(memory.size() >= kArenaBytesMin);
  u8* routines = base_ + CONTEXT_BYTES;
  const size_t routine_bytes = norn_runtime_end - &norn_runtime_start[0];
  std::memcpy(routines, norn_runtime_start, routine_bytes);
  const auto copy_of = [&](const u8* routine) { return routines + (routine - norn_runtime_start); };
  runtime_ = {
      .enter = reinterpret_cast<decltype(Runtime::enter)>(copy_of(norn_runtime_enter)),
      .copy = reinterpret_cast<decltype(Runtime::copy)>(copy_of(norn_runtime_copy)),
      .copy_failed = copy_of(norn_runtime_copy_failed),
      .miss = copy_of(norn_runtime_miss),

      .leave = copy_of(norn_runtime_leave),
  };

  // Zones start on pages of their own: a store close to running code stalls the processor.
  const u64 size = std::min<u64>(memory.size(), kArenaBytesMax);
  basic_start_ = routines + page_up(routine_bytes);
  traces_start_ = base_ + page_down(size * 15 / 100);
  cold_start_ = base_ + page_down(size * 25 / 100);
  literals_start_ = base_ + page_down(size * 39 / 100);
  records_start_ = base_ + page_down(size * 40 / 100);
  end_ = base_ + size;
  records_populated_ = records_start_;
  clear();
}

const u64* Arena::literal(u64 value) {
  const auto* slot = reinterpret_cast<const u64*>(literals_.here());
  literals_.immediate(value);
  return slot;
}

void Arena::write_to(Zone zone) {
  if (zone_of(code_.here()) != zone) std::swap(code_, other_code_);
}

bool Arena::has_room() const {
  return traces_start_ - std::min(code_.here(), other_code_.here()) >= kBlockBytesMax &&
         cold_start_ - std::max(code_.here(), other_code_.here()) >= kBlockBytesMax &&
         literals_start_ - cold_.here() >= kBlockBytesMax &&
         records_start_ - literals_.here() >= kBlockLiteralBytesMax &&
         end_ - records_.here() >= kBlockBytesMax;
}

void Arena::populate() {
  constexpr i64 kChunkBytes = 128 * kKiB;
  if (records_populated_ > records_.here() || end_ - records_populated_ < kChunkBytes) return;
  madvise(records_populated_, kChunkBytes, MADV_POPULATE_WRITE);
  records_populated_ += kChunkBytes;
}

void Arena::clear() {
  code_ = Assembler(basic_start_);
  other_code_ = Assembler(traces_start_);
  cold_ = Assembler(cold_start_);
  literals_ = Assembler(literals_start_);
  records_ = Assembler(records_start_);
}

}  // namespace norn::translator
