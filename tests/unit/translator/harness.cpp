#include "harness.h"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <string>

#include "base/check.h"
#include "translator/architecture.h"
#include "translator/fpu_access.h"

asm(".text; harness_returned: syscall");
extern "C" const norn::u8 harness_returned[];

namespace norn::translator {
namespace {

constexpr int kAnyAccess = PROT_READ | PROT_WRITE | PROT_EXEC;
constexpr std::array<int, 16> kHostRegisters{REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                             REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                             REG_R12, REG_R13, REG_R14, REG_R15};

Harness* current = nullptr;

// The guest shares this program's libc, which must not choose code that the simulated CPU lacks.
__attribute__((constructor)) void restart_on_plain_libc(int /*argc*/, char** argv) {
  constexpr const char* kPlain = "glibc.cpu.hwcaps=-AVX512F,-AVX512VL,-AVX512BW,-AVX512DQ,-RTM";
  const char* tunables = getenv("GLIBC_TUNABLES");
  if (tunables != nullptr && std::string_view(tunables).starts_with("glibc.cpu.hwcaps")) return;
  setenv("GLIBC_TUNABLES", kPlain, 1);
  execv("/proc/self/exe", argv);
  fail_with_errno("execv");
}

void* pointer(u64 address) { return reinterpret_cast<void*>(address); }

void map_zeros(Range range, int protection) {
  NORN_CHECK(mmap(pointer(range.start), range.size(), protection,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED);
}

void handle(int signal, void (*handler)(int, siginfo_t*, void*)) {
  static std::array<u8, 256 * kKiB> memory;
  const stack_t stack{.ss_sp = memory.data(), .ss_size = memory.size()};
  sigaltstack(&stack, nullptr);
  struct sigaction action {};
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(signal, &action, nullptr);
}

int add_segments(dl_phdr_info* object, size_t /*size*/, void* out) {
  for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    const u64 start = object->dlpi_addr + segment.p_vaddr;
    const Range range{page_down(start), page_up(start + segment.p_memsz)};
    static_cast<std::vector<CodeRegion>*>(out)->push_back(
        {range, CodeRegion::Kind::kFile, Harness::kProgram, range.start});
  }
  return 0;
}

bool is_rep(const u8* code) {
  const u8 opcode = code[(code[1] & 0xf0) == 0x40 ? 2 : 1];
  return (code[0] & 0xfe) == 0xf2 && opcode >= 0xa4 && opcode <= 0xaf;
}

struct Stepping {
  const Cpu* start = nullptr;
  std::array<greg_t, NGREG> outside{};
  std::vector<State> states;
} stepping;

void begin_stepping(int /*signal*/, siginfo_t* /*info*/, void* context) {
  greg_t* host = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  std::memcpy(stepping.outside.data(), host, sizeof stepping.outside);
  for (size_t i = 0; i < 16; ++i)
    host[kHostRegisters[i]] = static_cast<greg_t>(stepping.start->regs[i]);
  host[REG_RIP] = static_cast<greg_t>(stepping.start->rip);
  host[REG_EFL] = static_cast<greg_t>(stepping.start->rflags | kTrapFlag);
  const XsaveImage image = stepping.start->fpu.save();
  std::memcpy(static_cast<ucontext_t*>(context)->uc_mcontext.fpregs, image.data(), kImageXmmEnd);
}

void record_step(int /*signal*/, siginfo_t* /*info*/, void* context) {
  greg_t* host = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  Cpu cpu{.rip = static_cast<u64>(host[REG_RIP]), .rflags = static_cast<u64>(host[REG_EFL])};
  for (size_t i = 0; i < 16; ++i) cpu.regs[i] = host[kHostRegisters[i]];
  const State& last = stepping.states.back();
  u64 cost = 1;
  if (is_rep(static_cast<const u8*>(pointer(last.rip)))) {
    if (cpu.rip == last.rip) return;
    cost += (last.regs[kRcx] - cpu.regs[kRcx]) / 16;
  }
  NORN_CHECK(stepping.states.size() < stepping.states.capacity());
  stepping.states.push_back(state_of(cpu, last.count + cost));
  if (cpu.rip == Harness::returned())
    std::memcpy(host, stepping.outside.data(), sizeof stepping.outside);
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const State& state) {
  out << "after " << state.count << std::hex << " rip " << state.rip << " flags " << state.flags;
  for (const u64 value : state.regs) out << ' ' << value;
  return out << std::dec;
}

State state_of(const Cpu& cpu, u64 count) {
  return {count, cpu.rip, cpu.rflags & (kStatusFlags | kDirectionFlag), cpu.regs};
}

std::vector<u8> from_hex(std::string_view text) {
  std::string digits(text);
  std::erase(digits, ' ');
  std::vector<u8> bytes;
  for (size_t i = 0; i < digits.size(); i += 2)
    bytes.push_back(std::stoi(digits.substr(i, 2), nullptr, 16));
  return bytes;
}

Harness::Harness(const HarnessOptions& options)
    : arena_(static_cast<u8*>(mmap(nullptr, options.arena_bytes, kAnyAccess,
                                   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)),
             options.arena_bytes),
      translator_(Translator::create(arena_, *this, options.coverage)),
      space_(translator_->create_space(*this)) {
  current = this;
  map_zeros({kCode.start - kPageSize, kStack.end + kPageSize}, PROT_NONE);
  map_zeros(kCode, kAnyAccess);
  regions.push_back({kCode, options.scratch_kind, kProgram + 1, 0});
  dl_iterate_phdr(add_segments, &regions);
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) handle(signal, on_signal);
}

Harness::~Harness() {
  space_.reset();
  translator_.reset();
  munmap(arena_.data(), arena_.size());
}

Cpu Harness::start(u64 pc) {
  map_zeros(kData, PROT_READ | PROT_WRITE);
  map_zeros(kStack, PROT_READ | PROT_WRITE);
  Cpu cpu{.rip = pc};
  cpu.regs[kRsp] = kStack.end - kPageSize;
  asm("rdfsbase %0" : "=r"(cpu.fs_base));
  return cpu;
}

Cpu Harness::call(u64 (*function)(u64), u64 argument) {
  Cpu cpu = start(reinterpret_cast<u64>(function));
  cpu.regs[kRdi] = argument;
  cpu.regs[kRsp] -= sizeof(u64);
  *static_cast<u64*>(pointer(cpu.regs[kRsp])) = returned();
  return cpu;
}

u64 Harness::returned() { return reinterpret_cast<u64>(harness_returned); }

void Harness::place(u64 address, const std::vector<u8>& code) {
  const Range pages{page_down(address), page_up(address + code.size())};
  space_->invalidate(pages);
  mprotect(pointer(pages.start), pages.size(), kAnyAccess);
  std::memcpy(pointer(address), code.data(), code.size());
}

Location Harness::location_of(u64 pc) {
  const CodeRegion region = code_at(pc).value_or(CodeRegion{});
  if (region.kind != CodeRegion::Kind::kFile) return {kNoContent, pc};
  return {region.content, region.offset + pc - region.range.start};
}

Exit Harness::run(Cpu& cpu, const RunOptions& options) {
  return translator_->run(*space_, cpu, options);
}

std::optional<CodeRegion> Harness::code_at(u64 address) {
  for (const CodeRegion& region : regions) {
    if (region.range.contains(address)) return region;
  }
  return std::nullopt;
}

size_t Harness::fetch(u64 address, void* out, size_t size) {
  ++fetches;
  std::memcpy(out, pointer(address), size);
  return size;
}

void Harness::watch(u64 page) { mprotect(pointer(page), kPageSize, PROT_READ | PROT_EXEC); }

void Harness::on_accesses(std::span<const Access> batch) {
  accesses.insert(accesses.end(), batch.begin(), batch.end());
}

void Harness::on_signal(int signal, siginfo_t* info, void* context) {
  auto& host = *static_cast<ucontext_t*>(context);
  const u64 page = page_down(reinterpret_cast<u64>(info->si_addr));
  if (signal == SIGSEGV && kCode.contains(page)) {
    ++current->write_faults;
    mprotect(pointer(page), kPageSize, kAnyAccess);
    NORN_CHECK(current->translator_->retry_code_write(page, host));
  } else if (!current->translator_->raise_fault(*info, host)) {
    std::signal(signal, SIG_DFL);
  }
}

std::vector<State> single_step_natively(const Cpu& cpu) {
  constexpr size_t kStepsMax = 1'000'000;
  stepping.start = &cpu;
  stepping.states = {state_of(cpu, 0)};
  stepping.states.reserve(kStepsMax);
  handle(SIGUSR1, begin_stepping);
  handle(SIGTRAP, record_step);
  raise(SIGUSR1);
  return std::move(stepping.states);
}

}  // namespace norn::translator
