#include "translator/emulator.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "translator/architecture.h"
#include "translator/cpuid.h"
#include "translator/fpu_access.h"
#include "translator/zydis.h"

namespace norn::translator {
namespace {

// Every thread believes that it runs on the first CPU.
constexpr u32 kCpuNumber = 0;

template <class T>
std::span<u8> bytes_of(T& value) {
  return {reinterpret_cast<u8*>(&value), sizeof value};
}

Emulated fault(u8 vector, u32 error_code = 0) { return {false, exception(vector, error_code)}; }
Emulated trap(u8 vector) { return {true, exception(vector)}; }
Emulated unsupported(const char* what) {
  return {false, Exit{.reason = Exit::Reason::kUnsupported, .what = what}};
}
Emulated unless(const std::optional<Exit>& failure) { return {!failure, failure}; }

// Processors differ in the low bits of these estimates, so ours is the rounded true value.
// As in hardware, a denormal counts as zero, both coming in and going out.
float estimate_reciprocal(float value, bool of_root) {
  const auto flushed = [](float x) {
    return std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(0.F, x) : x;
  };
  value = flushed(value);
  if (of_root && value < 0) return std::bit_cast<float>(0xffc00000U);
  return flushed(1 / (of_root ? std::sqrt(value) : value));
}

class Emulator {
 public:
  Emulator(const FullDecoding& decoding, Cpu& cpu, GuestMemory& memory)
      : decoding_(decoding), info_(decoding.info), cpu_(cpu), memory_(memory) {}

  Emulated run();

 private:
  const ZydisDecodedOperand& operand(size_t index) const { return decoding_.operands[index]; }
  u64& reg(size_t index) { return cpu_.regs[general_register(operand(index).reg.value)]; }
  std::span<u8, 32> vector(size_t index) {
    return FpuAccess::ymm(cpu_.fpu, ZydisRegisterGetId(operand(index).reg.value));
  }
  u64 address(size_t index) const;
  u64 requested_features() const { return cpu_.regs[kRax] & kXsaveFeatures; }
  size_t operand_bytes() const { return info_.operand_width / 8; }
  void set_destination(u64 value);

  Emulated run_unprivileged();
  Emulated identify();
  Emulated interrupt(u64 number) const;
  Emulated random();
  Emulated set_base(u64& base);
  Emulated segment_limit();
  Emulated push_flags();
  Emulated pop_flags();
  Emulated store_x87(bool with_registers);
  Emulated fxsave();
  Emulated fxrstor();
  Emulated xsave(bool compacted);
  Emulated xrstor();
  Emulated reciprocal(bool of_root);

  const FullDecoding& decoding_;
  const ZydisDecodedInstruction& info_;
  Cpu& cpu_;
  GuestMemory& memory_;
};

u64 Emulator::address(size_t index) const {
  const u64 offset = evaluate(decoding_.address_of(operand(index)), cpu_);
  const ZydisRegister segment = operand(index).mem.segment;
  if (segment == ZYDIS_REGISTER_FS) return cpu_.fs_base + offset;
  return segment == ZYDIS_REGISTER_GS ? cpu_.gs_base + offset : offset;
}

void Emulator::set_destination(u64 value) {
  if (operand(0).size == 16) {
    reg(0) = (reg(0) & ~u64{0xffff}) | (value & 0xffff);
  } else {
    reg(0) = operand(0).size == 32 ? static_cast<u32>(value) : value;
  }
}

Emulated Emulator::run() {
  if (decoding_.status == ZYDIS_STATUS_INSTRUCTION_TOO_LONG) return fault(kGeneralProtection);
  if (ZYAN_FAILED(decoding_.status) || !is_implemented(info_)) return fault(kInvalidOpcode);
  if (info_.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR &&
      info_.meta.category != ZYDIS_CATEGORY_SYSRET) {
    return unsupported("far transfer");
  }
  if ((info_.attributes & ZYDIS_ATTRIB_IS_PRIVILEGED) != 0) return fault(kGeneralProtection);
  return run_unprivileged();
}

Emulated Emulator::run_unprivileged() {
  switch (info_.mnemonic) {
    case ZYDIS_MNEMONIC_CPUID:
      return identify();
    case ZYDIS_MNEMONIC_XGETBV:
      if (static_cast<u32>(cpu_.regs[kRcx]) != 0) return fault(kGeneralProtection);
      cpu_.regs[kRax] = kXsaveFeatures;
      cpu_.regs[kRdx] = 0;
      return {};
    case ZYDIS_MNEMONIC_RDTSCP:
      cpu_.regs[kRcx] = kCpuNumber;
      return {true, Exit{.reason = Exit::Reason::kTimestamp}};
    case ZYDIS_MNEMONIC_RDPID:
      set_destination(kCpuNumber);
      return {};
    case ZYDIS_MNEMONIC_RDRAND:
    case ZYDIS_MNEMONIC_RDSEED:
      return random();
    case ZYDIS_MNEMONIC_RDFSBASE:
      set_destination(cpu_.fs_base);
      return {};
    case ZYDIS_MNEMONIC_RDGSBASE:
      set_destination(cpu_.gs_base);
      return {};
    case ZYDIS_MNEMONIC_WRGSBASE:
      return set_base(cpu_.gs_base);
    case ZYDIS_MNEMONIC_WRFSBASE:
      return set_base(cpu_.fs_base);
    case ZYDIS_MNEMONIC_LSL:
      return segment_limit();
    case ZYDIS_MNEMONIC_PUSHF:
    case ZYDIS_MNEMONIC_PUSHFQ:
      return push_flags();
    case ZYDIS_MNEMONIC_POPF:
    case ZYDIS_MNEMONIC_POPFQ:
      return pop_flags();
    case ZYDIS_MNEMONIC_FNSTENV:
    case ZYDIS_MNEMONIC_FNSAVE:
      return store_x87(info_.mnemonic == ZYDIS_MNEMONIC_FNSAVE);
    case ZYDIS_MNEMONIC_FXSAVE:
    case ZYDIS_MNEMONIC_FXSAVE64:
      return fxsave();
    case ZYDIS_MNEMONIC_FXRSTOR:
    case ZYDIS_MNEMONIC_FXRSTOR64:
      return fxrstor();
    case ZYDIS_MNEMONIC_XSAVE:
    case ZYDIS_MNEMONIC_XSAVE64:
    case ZYDIS_MNEMONIC_XSAVEOPT:
    case ZYDIS_MNEMONIC_XSAVEOPT64:
    case ZYDIS_MNEMONIC_XSAVEC:
    case ZYDIS_MNEMONIC_XSAVEC64:
      return xsave(info_.meta.isa_set == ZYDIS_ISA_SET_XSAVEC);
    case ZYDIS_MNEMONIC_XRSTOR:
    case ZYDIS_MNEMONIC_XRSTOR64:
      return xrstor();
    case ZYDIS_MNEMONIC_RCPPS:
    case ZYDIS_MNEMONIC_RCPSS:
    case ZYDIS_MNEMONIC_VRCPPS:
    case ZYDIS_MNEMONIC_VRCPSS:
      return reciprocal(false);
    case ZYDIS_MNEMONIC_RSQRTPS:
    case ZYDIS_MNEMONIC_RSQRTSS:
    case ZYDIS_MNEMONIC_VRSQRTPS:
    case ZYDIS_MNEMONIC_VRSQRTSS:
      return reciprocal(true);
    case ZYDIS_MNEMONIC_INT1:
      return trap(kDebugTrap);
    case ZYDIS_MNEMONIC_INT3:
      return trap(kBreakpointTrap);
    case ZYDIS_MNEMONIC_INT:
      return interrupt(info_.raw.imm[0].value.u & 0xff);
    case ZYDIS_MNEMONIC_SYSENTER:
      return unsupported("sysenter");
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
      return unsupported("iret");
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_POP:
    case ZYDIS_MNEMONIC_LFS:
    case ZYDIS_MNEMONIC_LGS:
    case ZYDIS_MNEMONIC_LSS:
      return unsupported("load of a segment register");
    case ZYDIS_MNEMONIC_LAR:
    case ZYDIS_MNEMONIC_VERR:
    case ZYDIS_MNEMONIC_VERW:
      return unsupported("query of a segment descriptor");
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_RSM:
      return fault(kInvalidOpcode);
    default:  // Port I/O, cli, sti and rdpmc; and sgdt and its kin, as under UMIP.
      return fault(kGeneralProtection);
  }
}

Emulated Emulator::identify() {
  const CpuidResult result = cpuid(cpu_.regs[kRax], cpu_.regs[kRcx]);
  cpu_.regs[kRax] = result.eax;
  cpu_.regs[kRbx] = result.ebx;
  cpu_.regs[kRcx] = result.ecx;
  cpu_.regs[kRdx] = result.edx;
  return {};
}

Emulated Emulator::interrupt(u64 number) const {
  if (number == kBreakpointTrap || number == kOverflowTrap) return trap(number);
  if (number == 0x80) return unsupported("int 0x80");
  constexpr u32 kFromIdt = 2;
  return fault(kGeneralProtection, number << 3 | kFromIdt);
}

Emulated Emulator::random() {
  cpu_.rflags = (cpu_.rflags & ~kStatusFlags) | kCarryFlag;
  set_destination(0);
  return {true, Exit{.reason = Exit::Reason::kRandom,
                     .target = general_register(operand(0).reg.value),
                     .bytes = static_cast<u8>(operand_bytes())}};
}

Emulated Emulator::set_base(u64& base) {
  const u64 value = operand(0).size == 32 ? static_cast<u32>(reg(0)) : reg(0);
  if (!is_canonical(value)) return fault(kGeneralProtection);
  base = value;
  return {};
}

// Linux keeps the CPU's number in the limit of one descriptor, for getcpu.
Emulated Emulator::segment_limit() {
  u16 selector = 0;
  if (operand(1).type == ZYDIS_OPERAND_TYPE_REGISTER) {
    selector = reg(1);
  } else if (const auto failure = memory_.read(address(1), bytes_of(selector))) {
    return unless(failure);
  }
  const u32 index = selector >> 3;
  const bool is_global = (selector & 4) == 0;
  const bool is_flat = index >= 4 && index <= 6;
  constexpr u32 kCpuNumberIndex = 15;
  cpu_.rflags &= ~kZeroFlag;
  if (is_global && (is_flat || index == kCpuNumberIndex)) {
    cpu_.rflags |= kZeroFlag;
    set_destination(is_flat ? UINT32_MAX : kCpuNumber);
  }
  return {};
}

Emulated Emulator::push_flags() {
  constexpr u64 kAlwaysSet = 0x202;
  u64 flags = (cpu_.rflags & kUserFlags) | kAlwaysSet;
  const u64 top = cpu_.regs[kRsp] - operand_bytes();
  const auto failure = memory_.write(top, bytes_of(flags).first(operand_bytes()));
  if (!failure) cpu_.regs[kRsp] = top;
  return unless(failure);
}

Emulated Emulator::pop_flags() {
  u64 flags = cpu_.rflags;
  if (const auto failure = memory_.read(cpu_.regs[kRsp], bytes_of(flags).first(operand_bytes()))) {
    return unless(failure);
  }
  cpu_.regs[kRsp] += operand_bytes();
  cpu_.rflags = (cpu_.rflags & ~kUserFlags) | (flags & kUserFlags);
  return {};
}

Emulated Emulator::store_x87(bool with_registers) {
  if (info_.operand_width == 16) return unsupported("16-bit x87 environment");
  FpuAccess::X87& x87 = FpuAccess::x87(cpu_.fpu);
  const size_t size = with_registers ? sizeof x87 : offsetof(FpuAccess::X87, stack);
  if (const auto failure = memory_.write(address(0), bytes_of(x87).first(size)))
    return unless(failure);
  if (with_registers) {
    x87 = {};
  } else {  // All exceptions become masked, so none is pending.
    x87.control |= 0x3f;
    x87.status &= ~0x8080U;
  }
  return {};
}

Emulated Emulator::fxsave() {
  if (address(0) % 16 != 0) return fault(kGeneralProtection);
  const XsaveImage image = cpu_.fpu.save();
  return unless(memory_.write(address(0), std::span(image).first(kImageXmmEnd)));
}

Emulated Emulator::fxrstor() {
  if (address(0) % 16 != 0) return fault(kGeneralProtection);
  XsaveImage image{};
  if (const auto failure = memory_.read(address(0), std::span(image).first(kImageXmmEnd)))
    return unless(failure);
  image[kImageFeatures] = kFeatureX87 | kFeatureSse;
  return FpuAccess::restore(cpu_.fpu, image, kFeatureX87 | kFeatureSse) ? Emulated{}
                                                                        : fault(kGeneralProtection);
}

// With only one extended feature, the compacted form differs in its header alone.
Emulated Emulator::xsave(bool compacted) {
  const u64 base = address(0);
  if (base % 64 != 0) return fault(kGeneralProtection);
  const u64 features = requested_features();
  std::array<u64, 2> header{0, features | u64{1} << 63};
  if (!compacted) {
    if (auto failure = memory_.read(base + kImageFeatures, bytes_of(header[0])))
      return unless(failure);
  }
  header[0] |= features;

  const XsaveImage image = cpu_.fpu.save();
  const struct {
    u64 features;
    size_t start;
    size_t end;
  } parts[] = {
      {kFeatureX87, 0, kImageMxcsr},
      {compacted ? kFeatureSse : kFeatureSse | kFeatureAvx, kImageMxcsr, kImageX87Stack},
      {kFeatureX87, kImageX87Stack, kImageXmm},
      {kFeatureSse, kImageXmm, kImageXmmEnd},
      {kFeatureAvx, kImageYmmHigh, kXsaveBytes},
  };
  for (const auto& part : parts) {
    if ((features & part.features) == 0) continue;
    const auto data = std::span(image).subspan(part.start, part.end - part.start);
    if (const auto failure = memory_.write(base + part.start, data)) return unless(failure);
  }
  return unless(memory_.write(base + kImageFeatures, bytes_of(header).first(compacted ? 16 : 8)));
}

Emulated Emulator::xrstor() {
  const u64 base = address(0);
  if (base % 64 != 0) return fault(kGeneralProtection);
  XsaveImage image{};
  auto failure = memory_.read(base, std::span(image).first(kImageYmmHigh));
  if (!failure && (requested_features() & image[kImageFeatures] & kFeatureAvx) != 0) {
    failure = memory_.read(base + kImageYmmHigh, std::span(image).subspan(kImageYmmHigh));
  }
  if (failure) return unless(failure);
  return FpuAccess::restore(cpu_.fpu, image, requested_features()) ? Emulated{}
                                                                   : fault(kGeneralProtection);
}

Emulated Emulator::reciprocal(bool of_root) {
  const bool is_vex = info_.encoding == ZYDIS_INSTRUCTION_ENCODING_VEX;
  const size_t last = info_.operand_count_visible - 1;
  const size_t size = operand(last).size / 8;
  std::array<float, 8> lanes{};
  const std::span<u8> input = bytes_of(lanes).first(size);
  if (operand(last).type == ZYDIS_OPERAND_TYPE_REGISTER) {
    std::ranges::copy(vector(last).first(size), input.begin());
  } else if (!is_vex && size == 16 && address(last) % 16 != 0) {
    return fault(kGeneralProtection);
  } else if (const auto failure = memory_.read(address(last), input)) {
    return unless(failure);
  }
  for (float& lane : std::span(lanes).first(size / sizeof(float)))
    lane = estimate_reciprocal(lane, of_root);

  const std::span<u8, 32> result = vector(0);
  if (last == 2) std::memmove(result.data(), vector(1).data(), 16);
  if (is_vex) std::ranges::fill(result.last<16>(), 0);
  std::ranges::copy(input, result.begin());
  return {};
}

}  // namespace

Emulated emulate(std::span<const u8> code, Cpu& cpu, GuestMemory& memory) {
  const FullDecoding decoding(cpu.rip, code);
  const Emulated result = Emulator(decoding, cpu, memory).run();
  if (result.completed) cpu.rip += code.size();
  return result;
}

}  // namespace norn::translator
