#pragma once

// Offsets that runtime.S shares with C++, which checks each against its structure.

// In Context, which lies this far before the arena's copy of the runtime.
#define CONTEXT_BYTES 4096
#define CONTEXT_SAVED_RCX 64
#define CONTEXT_SAVED_RDX 72
#define CONTEXT_SAVED_OTHER 80
#define CONTEXT_EXIT 88
#define CONTEXT_TARGET 96
#define CONTEXT_CPU 104
#define CONTEXT_HOST_RSP 112
#define CONTEXT_TARGET_SLOTS 120
#define CONTEXT_ALL_TARGETS 128

// In Cpu.
#define CPU_RFLAGS 136
#define CPU_YMM 160
#define CPU_MXCSR 672

// In FlatMap, whose hash is bits 32 and up of the key times the multiplier.
#define FLAT_MAP_SLOTS 0
#define FLAT_MAP_MASK 8
#define FLAT_MAP_MULTIPLIER 0x9e3779b97f4a7c15
