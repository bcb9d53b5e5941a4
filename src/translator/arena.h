#pragma once

#include <memory>
#include <span>

#include "translator/block.h"
#include "translator/translator.h"

namespace norn::translator {

// One counter in memory would be a serial chain of loads and stores, 1.5 ns for each update.
constexpr size_t kCounters = 8;

// The variables of translated code. One serves the worker, since one thread runs at a time.
struct Context {
  std::array<i64, kCounters> counters;  // Fast code's shares of the budget.
  u64 saved_rcx;                        // Guest registers, while translated code borrows them.
  u64 saved_rdx;
  u64 saved_other;
  u32 exit;    // The ExitPoint last taken, as an offset in the arena.
  u64 target;  // Of an indirect branch that left.
  Cpu* cpu;
  u64 host_rsp;
  u64 target_slots;  // These two are those of the space's TargetTable.
  const void* all_targets;
  u64 steps_left;  // One more than the budget of stepped code.
  u64 rep_count;   // rcx as the current `rep` began.
  u64 x87_absent;  // Nonzero until the guest's x87 state is in the registers.
  u64 fs_base;
  u64 gs_base;
  Access* next_access;
  ExitPoint interruption;  // The exit that the signal handler makes up.
};

// Where the arena's copies of the routines in runtime.S are.
struct Runtime {
  void (*enter)(Cpu* cpu, const u8* code);
  bool (*copy)(void* to, const void* from, size_t size);
  const u8* copy_failed;
  const u8* miss;

  const u8* leave;
};

// The memory that holds translations. Each zone only grows, until all are emptied together.
class Arena : Pinned {
 public:
  explicit Arena(std::span<u8> memory);

  Context& context() const { return *reinterpret_cast<Context*>(base_); }
  const Runtime& runtime() const { return runtime_; }

  // Traces are kept together, so that the code that runs most takes few pages and cache lines.
  enum class Zone : u8 { kBasic, kTraces };
  Zone zone_of(const u8* code) const { return code < traces_start_ ? Zone::kBasic : Zone::kTraces; }
  void write_to(Zone zone);
  // Writes to the zone last chosen.
  Assembler& code() { return code_; }
  // For stubs that are seldom or never reached.
  Assembler& cold() { return cold_; }
  // A constant for translated code to read.
  const u64* literal(u64 value);

  template <class T>
  T* make(const T& record) {
    return keep(std::span<const T>(&record, 1)).data();
  }
  template <class T>
  std::span<T> keep(std::span<const T> records) {
    records_.skip_to_multiple_of(alignof(T));
    auto* kept = reinterpret_cast<T*>(records_.here());
    records_.copy({reinterpret_cast<const u8*>(records.data()), records.size_bytes()});
    return {kept, records.size()};
  }

  u32 offset_of(const void* address) const { return static_cast<const u8*>(address) - base_; }
  template <class T>
  T* at(u32 offset) const {
    return reinterpret_cast<T*>(base_ + offset);
  }

  // Whether one more block and its links are sure to fit.
  bool has_room() const;
  // Has the host allocate the pages ahead, which costs half as much as a fault for each.
  void populate();
  void clear();

 private:
  u8* base_;
  Runtime runtime_;
  u8* basic_start_;
  u8* traces_start_;
  u8* cold_start_;
  u8* literals_start_;
  u8* records_start_;
  u8* end_;
  Assembler code_;
  Assembler other_code_;
  Assembler cold_;
  Assembler literals_;
  Assembler records_;
  u8* records_populated_ = nullptr;
};

}  // namespace norn::translator
