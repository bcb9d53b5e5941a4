// The routines that join translated code to the host. They are copied into the arena, just after
// the Context, so that translated code can reach them and they can reach it.

#include "translator/layout.h"

#define CONTEXT(field) [rip + .Lstart - CONTEXT_BYTES + CONTEXT_##field]
#define STATUS_FLAGS 0x8d5
#define DIRECTION_FLAG 0x400

.intel_syntax noprefix
.section .rodata
.balign 64

.macro routine name
  .globl norn_runtime_\name
  norn_runtime_\name:
.endm

routine start
.Lstart:

// void enter(Cpu* cpu, const u8* code). Returns when translated code jumps to `leave`.
routine enter
  .irp reg, rbx, rbp, r12, r13, r14, r15
    push \reg
  .endr
  mov CONTEXT(HOST_RSP), rsp
  mov CONTEXT(CPU), rdi
  mov CONTEXT(TARGET), rsi
  ldmxcsr [rdi + CPU_MXCSR]

  // Intel cores run SSE code slowly after any 256-bit load, so avoid those where possible.
  vmovdqu xmm0, [rdi + CPU_YMM + 16]
  .irp n, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    vpor xmm0, xmm0, [rdi + CPU_YMM + 32 * \n + 16]
  .endr
  vptest xmm0, xmm0
  jnz .Lload_wide
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    vmovdqu xmm\n, [rdi + CPU_YMM + 32 * \n]
  .endr
.Lload_flags:
  mov eax, [rdi + CPU_RFLAGS]
  test eax, DIRECTION_FLAG
  jz 1f
  std
1:
  mov ecx, eax
  shl ecx, 20
  and ecx, 0x80000000
  add ecx, ecx  // Overflows if the guest's OF is set.
  mov ah, al
  sahf
  .set .Loffset, 0
  .irp reg, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
    .ifnc \reg, rdi
      mov \reg, [rdi + .Loffset]
    .endif
    .set .Loffset, .Loffset + 8
  .endr
  mov rdi, [rdi + 7 * 8]
  jmp CONTEXT(TARGET)
.Lload_wide:
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    vmovdqu ymm\n, [rdi + CPU_YMM + 32 * \n]
  .endr
  jmp .Lload_flags

// An indirect branch found another target, or none, in its slot. rdx holds the target's key, and
// the guest's rcx and rdx are saved. Refills the slot from the space's full table, or else leaves.
.balign 16
routine miss
  mov CONTEXT(SAVED_OTHER), rax
  lahf
  seto al
  mov CONTEXT(TARGET), rax
  movabs rcx, FLAT_MAP_MULTIPLIER
  imul rcx, rdx
  shr rcx, 32
1:
  mov rax, CONTEXT(ALL_TARGETS)
  and rcx, [rax + FLAT_MAP_MASK]
  mov rax, [rax + FLAT_MAP_SLOTS]
  lea rax, [rax + rcx * 8]
  lea rax, [rax + rcx * 8]
  inc rcx
  cmp [rax], rdx
  je 2f
  cmp qword ptr [rax], 0
  jne 1b
2:
  mov rcx, [rax + 8]
  test rcx, rcx
  jz 3f
  mov rax, CONTEXT(TARGET_SLOTS)
  mov ax, dx
  mov [rax * 8], rcx
  mov rax, CONTEXT(TARGET)
  add al, 0x7f
  sahf
  mov rax, CONTEXT(SAVED_OTHER)
  jmp rcx
3:
  mov rax, CONTEXT(TARGET)
  add al, 0x7f
  sahf
  mov rax, CONTEXT(SAVED_OTHER)
  mov CONTEXT(TARGET), rdx
  mov rcx, CONTEXT(SAVED_RCX)
  mov rdx, CONTEXT(SAVED_RDX)

// Every register is the guest's, and the Context names the exit.
routine leave
  mov CONTEXT(SAVED_OTHER), rdi
  mov rdi, CONTEXT(CPU)
  .set .Loffset, 0
  .irp reg, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
    .ifnc \reg, rdi
      mov [rdi + .Loffset], \reg
    .endif
    .set .Loffset, .Loffset + 8
  .endr
  mov rax, CONTEXT(SAVED_OTHER)
  mov [rdi + 7 * 8], rax
  mov rsp, CONTEXT(HOST_RSP)
  pushfq
  pop rax
  and eax, STATUS_FLAGS | DIRECTION_FLAG
  mov rcx, [rdi + CPU_RFLAGS]
  and rcx, ~(STATUS_FLAGS | DIRECTION_FLAG)
  or rcx, rax
  mov [rdi + CPU_RFLAGS], rcx
  test eax, DIRECTION_FLAG
  jz 1f
  cld
1:
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    vmovdqu [rdi + CPU_YMM + 32 * \n], ymm\n
  .endr
  vzeroupper
  stmxcsr [rdi + CPU_MXCSR]
  mov eax, [rdi + CPU_MXCSR]
  and eax, ~0x3f  // The host does not mind which exceptions have been flagged.
  cmp eax, [rip + .Ldefault_mxcsr]
  je 2f
  ldmxcsr [rip + .Ldefault_mxcsr]
2:
  .irp reg, r15, r14, r13, r12, rbp, rbx
    pop \reg
  .endr
  ret

// bool copy(void* to, const void* from, size_t size). A fault resumes at `copy_failed`.
routine copy
  mov rcx, rdx
  rep movsb
  mov eax, 1
  ret
routine copy_failed
  xor eax, eax
  ret

.balign 4
.Ldefault_mxcsr:
  .long 0x1f80
routine end

.section .note.GNU-stack, "", @progbits
