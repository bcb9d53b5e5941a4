#pragma once

#include <csignal>
#include <memory>
#include <optional>
#include <span>

#include "base/location.h"
#include "base/types.h"
#include "translator/cpu.h"

namespace norn::translator {

// A run of executable guest addresses with one origin.
struct CodeRegion {
  enum class Kind : u8 {
    kFile,      // Equal to `content` from `offset` on. Translations serve every space.
    kPrivate,   // This space's own bytes. `CodeSource::watch` can catch each write.
    kVolatile,  // Another mapping may write them unseen, so they are compared as they run.
  };

  Range range;
  Kind kind = Kind::kPrivate;
  ContentId content = kNoContent;
  u64 offset = 0;

  bool operator==(const CodeRegion&) const = default;
};

// One address space's code, as the layer below supplies it. Called only in that space.
class CodeSource {
 public:
  virtual ~CodeSource() = default;
  // Nothing if the address may not be executed.
  virtual std::optional<CodeRegion> code_at(u64 address) = 0;
  // Copies bytes from within one region. Returns how many could be read.
  virtual size_t fetch(u64 address, void* out, size_t size) = 0;
  // Makes writes to a page of a kPrivate region fault, until the page is next invalidated.
  virtual void watch(u64 page) = 0;
};

// A data access by one instruction.
struct Access {
  u64 pc = 0;
  u64 address = 0;
  u16 size = 0;
  bool reads = false;
  bool writes = false;
  bool atomic = false;
};

// Hears what the probes see.
class Observer {
 public:
  virtual ~Observer() = default;
  // A direction of a conditional branch, taken for the first time in this worker. Best effort:
  // the same edge may come again.
  virtual void on_edge(Location branch, bool taken) = 0;
  // Accesses in program order. All are delivered before the `run` that made them returns.
  virtual void on_accesses(std::span<const Access> accesses) = 0;
};

// Why `run` returned.
struct Exit {
  enum class Reason : u8 {
    kBudget,  // It is used up. This wins over a stop at the same point.
    kStop,    // `rip` is an armed location, not yet executed.
    // These instructions are counted, and `rip` is past them.
    kSyscall,  // rcx and r11 are set as the instruction sets them.
    kPause,
    kTimestamp,  // rdtsc, or rdtscp with ecx already set. The caller sets edx:eax.
    kRandom,     // rdrand or rdseed. Flags are set; the caller fills `bytes` of `target`.
    // A fault leaves `rip` at the instruction, uncounted, with the registers it started from
    // (a `rep` keeps its progress). A trap (int3, single step) is counted and `rip` is past it.
    kException,
    kUnsupported,  // Valid on Linux, but not modelled. Uncounted; `what` names it.
  };

  Reason reason = Reason::kBudget;
  u64 executed = 0;  // Over the budget only if the last instruction was a `rep`.

  Register target = kRax;
  u8 bytes = 0;

  u8 vector = 0;       // The x86 exception number: 0 #DE, 3 #BP, 6 #UD, 13 #GP, 14 #PF, 19 #XM...
  u32 error_code = 0;  // For #PF: 2 if a write, 16 if a fetch.
  u64 address = 0;     // For #PF.
  int fpe_code = 0;    // For #MF and #XM: the si_code.

  const char* what = nullptr;
};

// What the translator knows of one address space.
class SpaceCode {
 public:
  virtual ~SpaceCode() = default;
  // Bytes or mappings in `range` changed, or will before the next `run`. Ends their watch.
  virtual void invalidate(Range range) = 0;
  // Any region may have changed: forgets those that `code_at` now describes differently.
  virtual void revalidate() = 0;
};

struct RunOptions {
  u64 budget = 0;               // In instructions; at least 1.
  bool pass_stop = false;       // The first instruction runs even if its location is armed.
  bool trace_accesses = false;  // Report data accesses, apart from those through rsp and FS.
};

// Runs guest instructions. One serves a whole worker: it and all it allocates live in memory that
// the worker's host processes share at equal addresses, and only one of them runs at a time.
class Translator {
 public:
  // `arena` is shared, zeroed, readable, writable and executable. A full arena is flushed.
  static std::unique_ptr<Translator> create(std::span<u8> arena, Observer& observer, bool coverage);
  virtual ~Translator() = default;

  // Destroy every space before its translator.
  virtual std::unique_ptr<SpaceCode> create_space(CodeSource& source) = 0;

  // Call in the process that holds `space`; it takes GS. On return every register is in `cpu`.
  virtual Exit run(SpaceCode& space, Cpu& cpu, const RunOptions& options) = 0;

  // Replaces the armed locations, in every space. Cheap when they change with each timeline.
  virtual void set_stops(std::span<const Location> stops) = 0;

  // The access that the next instruction makes, if it is an unlocked read-modify-write.
  virtual std::optional<Access> splittable_access(SpaceCode& space, const Cpu& cpu) = 0;

  // For the host's signal handler. If translated code
  // faulted, these change `context` so that `run` regains control, and return true.
  // The fault is the guest's: `run` returns kException.
  virtual bool raise_fault(const siginfo_t& info, ucontext_t& context) = 0;
  // The guest wrote to a watched page, which is now writable: `run` drops the stale translations
  // and goes on, at no cost in instructions.
  virtual bool retry_code_write(u64 page, ucontext_t& context) = 0;
};

}  // namespace norn::translator
