#pragma once

#include <csignal>

#include "kernel/abi/types.h"

namespace norn::kernel {

constexpr int kSignalMax = 64;
constexpr int kFirstRealtimeSignal = 32;

// The kernel's sigset_t.
using SignalSet = u64;
constexpr SignalSet signal_bit(int signal) { return SignalSet{1} << (signal - 1); }
constexpr SignalSet kUnblockable = signal_bit(SIGKILL) | signal_bit(SIGSTOP);

// The kernel's struct sigaction.
struct SignalAction {
  static constexpr u64 kDefault = 0;
  static constexpr u64 kIgnore = 1;
  static constexpr u64 kHasRestorer = 0x0400'0000;

  u64 handler = kDefault;
  u64 flags = 0;
  u64 restorer = 0;
  SignalSet mask = 0;
};

// stack_t, with its padding spelled out.
struct SignalStack {
  static constexpr u32 kAutoDisarm = 1U << 31;

  u64 base = 0;
  u32 flags = SS_DISABLE;
  u32 padding = 0;
  u64 size = 0;
};

}  // namespace norn::kernel
