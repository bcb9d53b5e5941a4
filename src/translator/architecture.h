#pragma once

#include "translator/translator.h"

// Constants of the x86-64 architecture.
namespace norn::translator {

constexpr size_t kInstructionBytesMax = 15;
constexpr u8 kFsPrefix = 0x64;
constexpr u8 kGsPrefix = 0x65;

constexpr u64 kCarryFlag = 0x1;
constexpr u64 kZeroFlag = 0x40;
constexpr u64 kTrapFlag = 0x100;
constexpr u64 kDirectionFlag = 0x400;
constexpr u64 kStatusFlags = 0x8d5;
// What POPF may change: the above, and NT, AC and ID.
constexpr u64 kUserFlags = kStatusFlags | kTrapFlag | kDirectionFlag | 0x244000;

constexpr u8 kDebugTrap = 1;
constexpr u8 kBreakpointTrap = 3;
constexpr u8 kOverflowTrap = 4;
constexpr u8 kInvalidOpcode = 6;
constexpr u8 kGeneralProtection = 13;
constexpr u8 kPageFault = 14;

constexpr u32 kFaultOnWrite = 2;
constexpr u32 kFaultOnFetch = 16;

constexpr bool is_canonical(u64 address) {
  return static_cast<i64>(address << 16) >> 16 == static_cast<i64>(address);
}

constexpr Exit exception(u8 vector, u32 error_code = 0, u64 address = 0) {
  return {.reason = Exit::Reason::kException,
          .vector = vector,
          .error_code = error_code,
          .address = address};
}

}  // namespace norn::translator
