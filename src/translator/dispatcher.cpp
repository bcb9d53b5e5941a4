#include "translator/dispatcher.h"

#include <algorithm>
#include <numeric>

#include "translator/fpu_access.h"

namespace norn::translator {
namespace {

using Way = ExitPoint::Kind;

// Fast code would use up a smaller grant of instructions before it had repaid its exit.
constexpr i64 kFastGrantMin = 64;
// Fast code comes back at least this often, which is when hot pages cool.
constexpr u64 kFastGrantMax = 1 << 25;
// The instructions that logged code runs between deliveries. Each makes at most two accesses.
constexpr u64 kLoggedSteps = 1024;

}  // namespace

Dispatcher::Dispatcher(CodeCache& cache, Observer& observer)
    : cache_(cache),
      arena_(cache.arena()),
      context_(arena_.context()),
      observer_(observer),
      accesses_(2 * kLoggedSteps) {
  context_.x87_absent = 1;
  context_.next_access = accesses_.data();
}

Exit Dispatcher::run(Space& space, Cpu& cpu, const RunOptions& options) {
  if (std::exchange(space_, &space) != &space) cache_.sampler().lose_track();
  cpu_ = &cpu;
  options_ = options;
  executed_ = 0;
  last_ = nullptr;
  context_.host_gs = space.gs_base();
  context_.guest_gs = cpu.gs_base;

  Exit exit;
  while (executed_ < options.budget) {
    const bool single_stepping = (cpu.rflags & kTrapFlag) != 0;
    const u64 before = executed_;
    if (const std::optional<Exit> ending = advance()) {
      exit = *ending;
      break;
    }
    if (single_stepping && executed_ != before) {
      exit = exception(kDebugTrap);
      break;
    }
  }
  unload_x87();

  exit.executed = executed_;
  return exit;
}

std::optional<Exit> Dispatcher::advance() {
  space_->cool_pages();
  ExitPoint* last = std::exchange(last_, nullptr);
  const bool resumes = last != nullptr && last->kind != Way::kEdge &&
                       last->kind != Way::kIndirect && last_was_fast_ &&
                       can_run_fast(last->pending);
  ExitPoint* point = resumes ? run_fast(last->code, last->pending,
                                        last->kind == Way::kCharge ? last->detail : kCounters)
                             : run_from_pc(last);
  if (point == nullptr) return fetch_fault();
  cpu_->rip = point->pc;
  const std::optional<Exit> exit = handle(*point);
  if (options_.trace_accesses) deliver_accesses();
  return exit;
}

bool Dispatcher::can_run_fast(i32 pending) const {
  return options_.budget - executed_ >=
         static_cast<u64>(kFastMargin + kFastGrantMin - std::min(pending, 0));
}

ExitPoint* Dispatcher::run_from_pc(ExitPoint* last) {
  const u64 pc = cpu_->rip;
  const bool past_stop = options_.pass_stop && executed_ == 0 && cache_.stops().any_armed();
  const bool one_step = past_stop || (cpu_->rflags & kTrapFlag) != 0;
  u64 steps = one_step ? 1 : options_.budget - executed_;

  if (options_.trace_accesses) {
    steps = std::min(steps, kLoggedSteps);
  } else if (!one_step && can_run_fast(kBiasMin)) {
    const Entry* entry = last == nullptr ? space_->find(Flavour::kFast, pc) : nullptr;
    if (last == nullptr && entry == nullptr) {
      // Runs stop anywhere. Stepping on to a branch avoids a new block for each such place.
      const Entry* stepped = space_->find(Flavour::kStepped, pc);
      if (stepped != nullptr && stepped->steps_to_branch != 0) {
        return run_stepped(*stepped, stepped->steps_to_branch, false);
      }
    }
    if (entry == nullptr) entry = obtain({.pc = pc, .flavour = Flavour::kFast}, last);
    return entry != nullptr ? run_fast(entry->code, entry->bias, kCounters) : nullptr;
  }
  const Flavour flavour = options_.trace_accesses ? Flavour::kLogged : Flavour::kStepped;
  const Entry* entry = obtain({.pc = pc, .flavour = flavour}, last);
  return entry != nullptr ? run_stepped(*entry, steps, past_stop) : nullptr;
}

// Also makes sure that the way which `last` took need not leave translated code again.
Entry* Dispatcher::obtain(Request request, ExitPoint* last) {
  if (!arena_.has_room()) {
    cache_.flush();
    last = nullptr;
  }
  const bool after_edge =
      last != nullptr && last->kind == Way::kEdge && last->block->flavour == request.flavour;
  request.indirect =
      last != nullptr && last->kind == Way::kIndirect && request.flavour == Flavour::kFast;
  Entry* entry = space_->obtain(request);
  if (entry != nullptr && after_edge) cache_.link(static_cast<Edge&>(*last), *entry);
  return entry;
}

ExitPoint& Dispatcher::enter(const u8* code) {
  arena_.runtime().enter(cpu_, code);
  return *arena_.at<ExitPoint>(context_.exit);
}

// The counter that last ran out is likely to be the busiest, so it gets half of the grant.
ExitPoint* Dispatcher::run_fast(const u8* code, i32 pending, size_t favoured_counter) {
  const i64 available = static_cast<i64>(std::min(options_.budget - executed_, kFastGrantMax)) -
                        kFastMargin + pending;
  const auto share_max = static_cast<i64>(cache_.sampler().share_max(cache_.clock()));
  const i64 extra = favoured_counter < kCounters ? std::min(available / 2, share_max) : 0;
  const i64 share = std::min((available - extra) / i64{kCounters}, share_max);
  context_.counters.fill(share);
  if (extra != 0) context_.counters[favoured_counter] += extra;

  ExitPoint& point = enter(code);
  const i64 left = std::accumulate(context_.counters.begin(), context_.counters.end(), i64{0});
  count(share * i64{kCounters} + extra - left + point.pending - pending);
  last_was_fast_ = true;
  return &point;
}

ExitPoint* Dispatcher::run_stepped(const Entry& entry, u64 steps, bool past_stop) {
  steps = std::min(steps, kFastGrantMax);
  context_.steps_left = past_stop ? steps : steps + 1;
  ExitPoint& point = enter(entry.code + (past_stop ? entry.check_bytes : 0));
  count(static_cast<i64>(steps + 1 - context_.steps_left) + point.pending);
  last_was_fast_ = false;
  cache_.sampler().lose_track();
  return &point;
}

void Dispatcher::count(i64 instructions) {
  executed_ += instructions;
  cache_.advance_clock(instructions);
}

std::optional<Exit> Dispatcher::handle(ExitPoint& point) {
  switch (point.kind) {
    case Way::kEdge:
      if (auto& edge = static_cast<Edge&>(point); edge.unreported) {
        edge.unreported = false;
        cache_.coverage().report(edge.block->location_of(edge.block->start + edge.detail),
                                 edge.taken);
      }
      last_ = &point;
      break;
    case Way::kIndirect:
      return finish_indirect(point);
    case Way::kNeedX87:
      FpuAccess::load_x87(cpu_->fpu);
      context_.x87_absent = 0;
      last_ = &point;
      break;
    case Way::kCharge:
      if (point.block != nullptr) sample(*point.block);
      last_ = &point;
      break;
    case Way::kSteps:
      break;
    case Way::kStop:
      return Exit{.reason = Exit::Reason::kStop};
    case Way::kStale:
      space_->discard(*point.block);
      break;
    case Way::kRep:
      finish_rep(point);
      break;
    case Way::kSyscall:
      cpu_->regs[kRcx] = cpu_->rip;
      cpu_->regs[kR11] = cpu_->rflags;
      return Exit{.reason = Exit::Reason::kSyscall};
    case Way::kPause:
      return Exit{.reason = Exit::Reason::kPause};
    case Way::kTimestamp:
      return Exit{.reason = Exit::Reason::kTimestamp};
    case Way::kEmulate:
      return finish_emulated(point);
    case Way::kInterrupted:
      // The instruction may have had the guest's GS.
      asm volatile("wrgsbase %0" : : "r"(context_.host_gs));
      return std::exchange(fault_, std::nullopt);
  }
  return std::nullopt;
}

void Dispatcher::sample(Block& block) {
  const Block* previous = cache_.sampler().observe(block, cache_.clock());
  if (previous != nullptr && arena_.has_room()) space_->promote(block, *previous);
}

std::optional<Exit> Dispatcher::finish_indirect(const ExitPoint& point) {
  if (is_canonical(context_.target)) {
    cpu_->rip = context_.target;
    last_ = arena_.at<ExitPoint>(context_.exit);
    return std::nullopt;
  }
  // It is the branch that faults, so undo it.
  cpu_->regs[kRsp] += point.detail;
  count(-1);
  return exception(kGeneralProtection);
}

std::optional<Exit> Dispatcher::finish_emulated(const ExitPoint& point) {
  unload_x87();
  const Emulated result = emulate({point.code, static_cast<size_t>(point.detail)}, *cpu_, *this);
  context_.guest_gs = cpu_->gs_base;
  if (result.completed) count(1);
  return result.exit;
}

void Dispatcher::finish_rep(const ExitPoint& point) {
  u64 iterations = context_.rep_count - cpu_->regs[kRcx];
  if (point.narrow_count) iterations = static_cast<u32>(iterations);
  count(static_cast<i64>(iterations >> kRepCostShift));

  // The log has the first element of each operand. Widen them to the whole, as far as fits.
  if (iterations == 0) {
    context_.next_access -= point.detail;
    return;
  }
  for (Access& access : std::span(context_.next_access - point.detail, context_.next_access)) {
    const u64 size = std::min<u64>(iterations, UINT16_MAX / access.size) * access.size;
    if ((cpu_->rflags & kDirectionFlag) != 0) access.address -= size - access.size;
    access.size = size;
  }
}

Exit Dispatcher::fetch_fault() {
  if (!is_canonical(cpu_->rip)) return exception(kGeneralProtection);
  std::array<u8, kInstructionBytesMax> bytes;
  return exception(kPageFault, kFaultOnFetch, cpu_->rip + space_->fetch(cpu_->rip, bytes));
}

void Dispatcher::unload_x87() {
  if (context_.x87_absent != 0) return;
  FpuAccess::unload_x87(cpu_->fpu);
  context_.x87_absent = 1;
}

void Dispatcher::deliver_accesses() {
  Access* end = std::exchange(context_.next_access, accesses_.data());
  if (end != accesses_.data()) observer_.on_accesses({accesses_.data(), end});
}

}  // namespace norn::translator
