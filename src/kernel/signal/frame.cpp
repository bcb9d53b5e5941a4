#include "kernel/signal/frame.h"

#include <cstring>

#include "kernel/signal/send.h"
#include "kernel/task/task.h"

namespace norn::kernel {
namespace {

using namespace translator;

// In the order of struct sigcontext.
constexpr std::array kSavedRegisters{kR8,  kR9,  kR10, kR11, kR12, kR13, kR14, kR15,
                                     kRdi, kRsi, kRbp, kRbx, kRdx, kRax, kRcx, kRsp};

// The kernel's struct ucontext.
struct Context {
  u64 flags = 0b111;  // It has extended state, and a stack segment that is restored strictly.
  u64 link = 0;
  SignalStack stack;
  std::array<u64, kSavedRegisters.size()> registers{};
  u64 rip = 0;
  u64 rflags = 0;
  std::array<u16, 4> segments{0x33, 0, 0, 0x2b};
  u64 trap_error = 0;
  u64 trap_number = 0;
  u64 old_mask = 0;
  u64 trap_address = 0;
  u64 fpu_address = 0;
  std::array<u64, 8> reserved{};
  SignalSet mask = 0;
};

struct Frame {
  u64 return_address;
  Context context;
  siginfo_t info;
};

// Linux describes the extended state in the part of the XSAVE image that is left to software.
constexpr size_t kSoftwareOffset = 464;
constexpr size_t kLegacyBytes = 512;
constexpr u32 kEndMagic = 0x46505845;
struct SoftwareBytes {
  u32 magic = 0x46505853;
  u32 extended_size = kXsaveBytes + sizeof kEndMagic;
  u64 features = kXsaveFeatures;
  u32 size = kXsaveBytes;
};

constexpr u64 kRedZoneBytes = 128;
constexpr u64 kAlternateStackBytesMin = 2048;
constexpr u64 kTrapFlag = 0x100;
constexpr u64 kDirectionFlag = 0x400;
constexpr u64 kRestorableFlags = 0x4'0dd5;

bool is_within(const SignalStack& stack, u64 stack_pointer) {
  return stack_pointer > stack.base && stack_pointer - stack.base <= stack.size;
}

bool is_on_alternate_stack(const Task& task, u64 stack_pointer) {
  const SignalStack& stack = task.signals.alternate_stack;
  return (stack.flags & SignalStack::kAutoDisarm) == 0 && is_within(stack, stack_pointer);
}

Status store_fpu(Task& task, u64 address) {
  XsaveImage image = task.cpu.fpu.save();
  const SoftwareBytes software;
  std::memcpy(&image[kSoftwareOffset], &software, offsetof(SoftwareBytes, size) + sizeof(u32));
  image[kLegacyBytes] |= 0b11;  // Handlers that edit the legacy part expect it to be loaded.
  TRY(task.memory().store(GuestPtr<XsaveImage>{address}, image));
  return task.memory().store(GuestPtr<u32>{address + kXsaveBytes}, kEndMagic);
}

Status load_fpu(Task& task, u64 address) {
  if (address == 0) {
    task.cpu.fpu = {};
    return {};
  }
  XsaveImage image{};
  TRY(task.memory().read(address, image.data(), kLegacyBytes));
  const SoftwareBytes expected;
  if (std::memcmp(&image[kSoftwareOffset], &expected.magic, sizeof expected.magic) == 0) {
    image = TRY(task.memory().load(GuestPtr<XsaveImage>{address}));
  } else {
    image[kLegacyBytes] = 0b11;
  }
  return task.cpu.fpu.load(image) ? Status{} : Errno{EFAULT};
}

}  // namespace

SignalStack describe_alternate_stack(const Task& task) {
  SignalStack stack = task.signals.alternate_stack;
  if (is_on_alternate_stack(task, task.cpu.regs[kRsp])) stack.flags |= SS_ONSTACK;
  return stack;
}

Status set_alternate_stack(Task& task, const SignalStack& stack) {
  if (is_on_alternate_stack(task, task.cpu.regs[kRsp])) return Errno{EPERM};
  const u32 mode = stack.flags & ~SignalStack::kAutoDisarm;
  if (mode != 0 && mode != SS_ONSTACK && mode != SS_DISABLE) return Errno{EINVAL};
  if (mode == SS_DISABLE) {
    task.signals.alternate_stack = {};
    return {};
  }
  if (stack.size < kAlternateStackBytesMin) return Errno{ENOMEM};
  task.signals.alternate_stack = {stack.base, stack.flags & SignalStack::kAutoDisarm, 0,
                                  stack.size};
  return {};
}

Status push_signal_frame(Task& task, const siginfo_t& info, const SignalAction& action,
                         SignalSet mask_to_restore) {
  if ((action.flags & SignalAction::kHasRestorer) == 0) return Errno{EFAULT};
  Cpu& cpu = task.cpu;
  ThreadSignals& signals = task.signals;
  const SignalStack alternate = signals.alternate_stack;
  const bool nested = is_on_alternate_stack(task, cpu.regs[kRsp]);
  const bool entering = (action.flags & SA_ONSTACK) != 0 && alternate.size != 0 && !nested;
  const u64 top = entering ? alternate.base + alternate.size : cpu.regs[kRsp] - kRedZoneBytes;
  const u64 fpu_address = align_down(top - SoftwareBytes{}.extended_size, 64);
  const u64 address = align_down(fpu_address - sizeof(Frame), 16) - sizeof(u64);
  if ((nested || entering) && !is_within(alternate, address)) return Errno{EFAULT};

  Frame frame{action.restorer,
              {.stack = alternate,
               .rip = cpu.rip,
               .rflags = cpu.rflags,
               .trap_error = signals.trap_error,
               .trap_number = signals.trap_number,
               .old_mask = mask_to_restore,
               .trap_address = signals.trap_address,
               .fpu_address = fpu_address,
               .mask = mask_to_restore},
              info};
  for (size_t i = 0; i < kSavedRegisters.size(); ++i) {
    frame.context.registers[i] = cpu.regs[kSavedRegisters[i]];
  }
  TRY(store_fpu(task, fpu_address));
  TRY(task.memory().write(address, &frame, sizeof frame));

  if ((alternate.flags & SignalStack::kAutoDisarm) != 0) signals.alternate_stack = {};
  cpu.regs[kRsp] = address;
  cpu.regs[kRdi] = info.si_signo;
  cpu.regs[kRsi] = address + offsetof(Frame, info);
  cpu.regs[kRdx] = address + offsetof(Frame, context);
  cpu.regs[kRax] = 0;
  cpu.rip = action.handler;
  cpu.rflags &= ~(kDirectionFlag | kTrapFlag);
  cpu.fpu = {};
  return {};
}

Status pop_signal_frame(Task& task) {
  Cpu& cpu = task.cpu;
  const Context context = TRY(task.memory().load(GuestPtr<Context>{cpu.regs[kRsp]}));
  set_blocked_signals(task, context.mask);
  for (size_t i = 0; i < kSavedRegisters.size(); ++i) {
    cpu.regs[kSavedRegisters[i]] = context.registers[i];
  }
  cpu.rip = context.rip;
  cpu.rflags = (cpu.rflags & ~kRestorableFlags) | (context.rflags & kRestorableFlags);
  set_alternate_stack(task, context.stack).ignore();
  return load_fpu(task, context.fpu_address);
}

}  // namespace norn::kernel
