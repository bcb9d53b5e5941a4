#include "translator/dispatcher.h"

#include <algorithm>

#include "translator/fpu_access.h"

namespace norn::translator {
namespace {

using Way = ExitPoint::Kind;

// Translated code comes back at least this often, which is when hot pages cool.
constexpr u64 kGrantMax = 1 << 25;
// The instructions that logged code runs between deliveries. Each makes at most two accesses.
constexpr u64 kLoggedGrantMax = 4096;

}  // namespace

Dispatcher::Dispatcher(CodeCache& cache, Observer& observer)
    : cache_(cache),
      arena_(cache.arena()),
      context_(arena_.context()),
      observer_(observer),
      accesses_(2 * kLoggedGrantMax) {
  context_.x87_absent = 1;
  context_.next_access = accesses_.data();
}

Exit Dispatcher::run(Space& space, Cpu& cpu, const RunOptions& options) {
  if (std::exchange(space_, &space) != &space) cache_.sampler().lose_track();
  cpu_ = &cpu;
  options_ = options;
  executed_ = 0;
  last_ = nullptr;
  context_.target_slots = space.targets().first_slot();
  context_.all_targets = &space.targets().all();
  load_segments();

  Exit exit;
  exit_ = &exit;

  while (executed_ < options.budget) {
    const bool single_stepping = (cpu.rflags & kTrapFlag) != 0;
    const u64 before = executed_;
    ExitPoint* point = run_next();
    const bool ended = point != nullptr ? handle(*point) : end(fetch_fault());
    if (options.trace_accesses) deliver_accesses();
    if (ended || (single_stepping && executed_ != before && end(exception(kDebugTrap)))) break;
  }
  unload_x87();

  exit_ = nullptr;
  exit.executed = executed_;
  return exit;
}

ExitPoint* Dispatcher::run_next() {
  space_->cool_pages();
  ExitPoint* last = std::exchange(last_, nullptr);
  if (last != nullptr && last_was_fast_ && can_run_fast(last->pending)) {
    if (last->kind == Way::kCharge) return run_fast(last->code, last->pending, last->detail);
    if (last->kind == Way::kNeedX87) return run_fast(last->code, last->pending, kCounters);
  }
  return run_from_pc(last);
}

// What has been paid in advance runs without a charge, so it must fit in the budget too.
bool Dispatcher::can_run_fast(i32 pending) const {
  return static_cast<i64>(grant()) - kFastMargin + std::min(pending, kBiasMin) >= 0;
}

u64 Dispatcher::grant() const {
  return std::min(options_.budget - executed_,
                  options_.trace_accesses ? kLoggedGrantMax : kGrantMax);
}

ExitPoint* Dispatcher::run_from_pc(ExitPoint* last) {
  const u64 pc = cpu_->rip;
  const Flavour fast = options_.trace_accesses ? Flavour::kFastLogged : Flavour::kFast;
  const Flavour stepped = options_.trace_accesses ? Flavour::kSteppedLogged : Flavour::kStepped;
  const bool past_stop = options_.pass_stop && executed_ == 0 && cache_.stops().any_armed();
  const bool one_step = past_stop || (cpu_->rflags & kTrapFlag) != 0;
  if (one_step || !can_run_fast(kBiasMin)) {
    const Entry* entry = obtain({.pc = pc, .flavour = stepped}, last);
    return entry != nullptr ? run_stepped(*entry, one_step ? 1 : grant(), past_stop) : nullptr;
  }

  if (last == nullptr) {
    if (const Entry* entry = space_->find(fast, pc))
      return run_fast(entry->code, entry->bias, kCounters);
    // Runs stop anywhere. Stepping on to a branch avoids a new block for each such place.
    const Entry* entry = space_->find(stepped, pc);
    if (entry != nullptr && entry->steps_to_branch != 0)
      return run_stepped(*entry, entry->steps_to_branch, false);
  }
  const Entry* entry = obtain({.pc = pc, .flavour = fast}, last);
  return entry != nullptr ? run_fast(entry->code, entry->bias, kCounters) : nullptr;
}

// Also makes sure that the way which `last` took need not leave translated code again.
Entry* Dispatcher::obtain(Request request, ExitPoint* last) {
  if (!arena_.has_room()) {
    cache_.flush();
    last = nullptr;
  }
  const bool same_flavour =
      last != nullptr && last->block != nullptr && last->block->flavour == request.flavour;
  request.indirect = same_flavour && last->kind == Way::kIndirect;
  Entry* entry = space_->obtain(request);
  if (entry != nullptr && same_flavour && last->kind == Way::kEdge)
    cache_.link(static_cast<Edge&>(*last), *entry);
  return entry;
}

ExitPoint& Dispatcher::enter(const u8* code) {
  arena_.runtime().enter(cpu_, code);
  return *arena_.at<ExitPoint>(context_.exit);
}

// The counter that last ran out is likely to be the busiest, so it gets half of the grant.
ExitPoint* Dispatcher::run_fast(const u8* code, i32 pending, size_t favoured_counter) {
  const u64 available = grant() - kFastMargin + pending;
  const u64 share_max =
      options_.trace_accesses ? available : cache_.sampler().share_max(cache_.clock());
  const u64 extra = favoured_counter < kCounters ? std::min(available / 2, share_max) : 0;
  const u64 share = std::min((available - extra) / kCounters, share_max);
  context_.counters.fill(static_cast<i64>(share));
  if (extra != 0) context_.counters[favoured_counter] += static_cast<i64>(extra);

  ExitPoint& point = enter(code);
  i64 charged = static_cast<i64>(share * kCounters + extra);
  // One at a time, since a wider load would have to wait for the stores to reach the cache.
  for (const volatile i64& counter : context_.counters) charged -= counter;
  count(charged + point.pending - pending);
  last_was_fast_ = true;
  return &point;
}

ExitPoint* Dispatcher::run_stepped(const Entry& entry, u64 steps, bool past_stop) {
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

bool Dispatcher::handle(ExitPoint& point) {
  cpu_->rip = point.pc;
  switch (point.kind) {
    case Way::kEdge:
      report_edge(static_cast<Edge&>(point));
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
      if (point.block != nullptr && !options_.trace_accesses) sample(*point.block);
      last_ = &point;
      break;
    case Way::kSteps:
      break;
    case Way::kStop:
      return end(Exit::Reason::kStop);
    case Way::kStale:
      space_->discard(*point.block);
      break;
    case Way::kRep:
      finish_rep(point);
      break;
    case Way::kSyscall:
      cpu_->regs[kRcx] = cpu_->rip;
      cpu_->regs[kR11] = cpu_->rflags;
      return end(Exit::Reason::kSyscall);
    case Way::kPause:
      return end(Exit::Reason::kPause);
    case Way::kTimestamp:
      return end(Exit::Reason::kTimestamp);
    case Way::kEmulate:
      return finish_emulated(point);
    case Way::kInterrupted:
      load_segments();  // The instruction may have changed them.
      return end(std::exchange(fault_, std::nullopt));
  }
  return false;
}

bool Dispatcher::end(Exit::Reason reason) {
  exit_->reason = reason;
  return true;
}

bool Dispatcher::end(const std::optional<Exit>& exit) {
  if (exit) *exit_ = *exit;
  return exit.has_value();
}

void Dispatcher::report_edge(Edge& edge) {
  if (!edge.unreported) return;
  edge.unreported = false;
  cache_.coverage().report(edge.block->location_of(edge.block->start + edge.detail), edge.taken);
}

void Dispatcher::sample(Block& block) {
  const Block* previous = cache_.sampler().observe(block, cache_.clock());
  if (previous != nullptr && arena_.has_room()) space_->promote(block, *previous);
}

bool Dispatcher::finish_indirect(ExitPoint& point) {
  const u64 target = context_.target - target_tag(point.block->flavour);
  if (is_canonical(target)) {
    cpu_->rip = target;
    last_ = &point;
    return false;
  }
  // It is the branch that faults, so undo it.
  cpu_->regs[kRsp] += point.detail;
  count(-1);
  return end(exception(kGeneralProtection));
}

bool Dispatcher::finish_emulated(const ExitPoint& point) {
  unload_x87();
  const Emulated result = emulate({point.code, static_cast<size_t>(point.detail)}, *cpu_, *this);
  load_segments();
  if (result.completed) count(1);
  return end(result.exit);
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

// The host keeps FS, and GS stands in for the guest's, since writing a base takes 14 ns.
void Dispatcher::load_segments() {
  context_.fs_base = cpu_->fs_base;
  context_.gs_base = cpu_->gs_base;
  u64 current = 0;
  asm volatile("rdgsbase %0" : "=r"(current));
  if (current != cpu_->fs_base) asm volatile("wrgsbase %0" : : "r"(cpu_->fs_base));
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
