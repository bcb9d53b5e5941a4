// Instructions that the translator cannot simply copy.

#include <gtest/gtest.h>

#include <cstring>

#include "base/random.h"
#include "harness.h"
#include "translator/architecture.h"

namespace norn::translator {
namespace {

using Reason = Exit::Reason;

constexpr u64 kCode = Harness::kCode.start;
constexpr u64 kData = Harness::kData.start;
constexpr u64 kUnmapped = Harness::kData.end;

// Fast and stepped code, without and with logging.
constexpr std::array<RunOptions, 4> kFlavours{{{.budget = 1 << 20},
                                               {.budget = 100},
                                               {.budget = 100, .trace_accesses = true},
                                               {.budget = 1 << 20, .trace_accesses = true}}};

// Every register has its own value, and rbx points at data.
Cpu busy_cpu() {
  Cpu cpu = Harness::start(kCode);
  Random random(7);
  random.fill(reinterpret_cast<void*>(kData), kPageSize);
  for (size_t i = 0; i < cpu.regs.size(); ++i) {
    if (i != kRsp) cpu.regs[i] = random.next();
  }
  cpu.regs[kRbx] = kData;
  cpu.rflags |= kStatusFlags & ~kZeroFlag;
  return cpu;
}

// `code`, then a jump to Harness::returned().
std::vector<u8> returning(std::string_view code) {
  std::vector<u8> bytes = from_hex(std::string(code) + "ff25 00000000 0000000000000000");
  const u64 target = Harness::returned();
  std::memcpy(&bytes[bytes.size() - sizeof target], &target, sizeof target);
  return bytes;
}

// kData is 0x10000 past kCode, so a distance of 00000100 reaches into it.
TEST(Instructions, DoWhatTheProcessorDoes) {
  const struct {
    const char* name;
    const char* code;
  } cases[] = {
      {"rip-relative loads",
       "488b05 00000100  8b35 08000100  4c8b0d 00000100  668b0d 00000100  8a25 00000100"},
      {"rip-relative with rsi and rdi", "480335 00000100  48013d 00000100  488b15 f9ff0000"},
      {"rip-relative with an immediate", "8105 00000100 78563412  8b05 f6ff0000  6b35 00000100 05"},
      {"rip-relative with a stray REX.B", "49 0305 00000100  4f 8b05 00000100"},
      {"rip-relative with VEX",
       "c4e2c3f535 00000100  c4c2cbf53d 00000100  c5fe6f05 00000100 c4e1f97ec0"},
      {"rip-relative lea", "488d05 10000000  8d0d 10000000  668d15 10000000  67488d35 10000000"},
      {"rip-relative push and pop", "ff35 00000100  8f05 10000100  488b05 09000100"},
      {"rip-relative cmpxchg16b", "480fc70d 08000100"},
      {"loop", "b905000000  48ffc0  e2fb"},
      {"loop on ecx", "48b90300000001000000  48ffc0  67e2fa"},
      {"loopne", "b909000000  83f904  e0fb"},
      {"jrcxz", "e303  48ffc0  31c9  e303  48ffc2"},
      {"ret with an immediate", "50 50 e802000000  eb03  c21000"},
      {"call through the stack", "488d0508000000 50 50 ff542408 90  5a"},
      {"call through rdx and rcx", "488d1502000000 ffd2  488d0d02000000 ffe1"},
      {"flags across an indirect jump", "488d0503000000 f9 ffe0  4811d2"},
      {"direction flag", "488d7b40 b920000000 fd f3aa  488b4330"},
      {"rep", "4889df 488db300010000 b964000000 f3a4  b9ff000000 31c0 f2ae  31c9 f348ab"},
      {"x87 and MMX", "d9e8 d9e8 dec1 db1b 8b03  480f6ec6 0ffcc0 480f7ec1 0f77"},
      {"FS",
       "64488b042500000000 644839042510000000 f3480faec1 31f6 6448ad 6448a11000000000000000 "
       "648d4004"},
      {"hints", "f30f1efa  0f1f0500000080  0f180c25 00000000  f3480f1ec8"},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(c.name);
    Harness harness;
    harness.place(kCode, returning(c.code));
    const State expected = single_step_natively(busy_cpu()).back();
    for (const RunOptions& options : kFlavours) {
      Cpu cpu = busy_cpu();
      harness.translator().set_stops({{harness.location_of(Harness::returned())}});
      const Exit exit = harness.run(cpu, options);
      EXPECT_EQ(exit.reason, Reason::kStop);
      EXPECT_EQ(state_of(cpu, exit.executed), expected);
    }
  }
}

// rsi and rsp are made to point at nothing where a case needs it.
TEST(Faults, LeaveTheStateFromBeforeTheInstruction) {
  const struct {
    const char* name;
    const char* setup;
    const char* code;
    u8 vector;
    u32 error_code = 0;
    u64 address = 0;
  } cases[] = {
      {"load", "", "8b8300000200", kPageFault, 0, kUnmapped},
      {"store", "", "898300000200", kPageFault, kFaultOnWrite, kUnmapped},
      {"comparison before a return", "", "83bb0000020000 c3", kPageFault, 0, kUnmapped},
      {"load before a dead flag", "", "8b8300000200 31c0 c3", kPageFault, 0, kUnmapped},
      {"rip-relative load", "", "488b05 f9ff0200", kPageFault, 0, kUnmapped},
      {"rip-relative add", "", "480105 f9ff0200", kPageFault, kFaultOnWrite, kUnmapped},
      {"ret", "488da300000200", "c3", kPageFault, 0, kUnmapped},
      {"call", "488da308000200", "e800000000", kPageFault, kFaultOnWrite, kUnmapped},
      {"indirect call's push", "488da308000200", "ffd3", kPageFault, kFaultOnWrite, kUnmapped},
      {"indirect call's load", "", "ff15 faff0200", kPageFault, 0, kUnmapped},
      {"pushf", "488da308000200", "9c", kPageFault, kFaultOnWrite, kUnmapped},
      {"fxsave", "", "0fae8300000200", kPageFault, kFaultOnWrite, kUnmapped},
      {"gs operand", "", "658b8300000200", kPageFault, 0, kUnmapped},
      {"non-canonical load", "", "8b06", kGeneralProtection},
      {"non-canonical jump", "", "ffe6", kGeneralProtection},
      {"non-canonical call", "", "ffd6", kGeneralProtection},
      {"non-canonical return", "56", "c20800", kGeneralProtection},
      {"misaligned movaps", "", "0f284301", kGeneralProtection},
      {"misaligned xsave", "", "0fae6310", kGeneralProtection},
      {"division by zero", "b900000000", "f7f1", 0},
      {"unmasked SSE exception", "6a00 0fae1424", "f30f5ec0", 19},
      {"ud2", "", "0f0b", kInvalidOpcode},
      {"no such opcode", "", "06", kInvalidOpcode},
      {"EVEX", "", "62f1fd48efc0", kInvalidOpcode},
      {"xbegin", "", "c7f800000000", kInvalidOpcode},
      {"rdpkru", "", "0f01ee", kInvalidOpcode},
      {"sha1msg1", "", "0f38c9c0", kInvalidOpcode},
      {"too long", "", "666666666666666666666666666666 90", kGeneralProtection},
      {"hlt", "", "f4", kGeneralProtection},
      {"mov from cr0", "", "0f 20 c0", kGeneralProtection},
      {"mov to dr0", "", "0f 23 c0", kGeneralProtection},
      {"in", "", "ec", kGeneralProtection},
      {"rdpmc", "", "0f33", kGeneralProtection},
      {"sgdt", "", "0f0103", kGeneralProtection},
      {"sldt", "", "0f00c0", kGeneralProtection},
      {"smsw", "", "0f01e0", kGeneralProtection},
      {"int 0x21", "", "cd21", kGeneralProtection, 0x10a},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(c.name);
    Harness harness;
    harness.place(kCode, from_hex(std::string(c.setup) + c.code));
    Cpu before = busy_cpu();
    u64 count = 0;
    for (; before.rip < kCode + from_hex(c.setup).size(); ++count)
      harness.run(before, {.budget = 1});
    for (const RunOptions& options : kFlavours) {
      Cpu cpu = busy_cpu();
      harness.accesses.clear();
      const Exit exit = harness.run(cpu, options);
      EXPECT_EQ(exit.reason, Reason::kException);
      EXPECT_EQ(std::tuple(exit.vector, exit.error_code, exit.address),
                std::tuple(c.vector, c.error_code, c.address));
      EXPECT_EQ(state_of(cpu, exit.executed), state_of(before, count));
      EXPECT_TRUE(harness.accesses.empty());
    }
  }
}

TEST(Exits, CountTheirInstructionUnlessItIsUnsupported) {
  const struct {
    const char* code;
    Reason reason;
    u64 executed;
    u64 length;
  } cases[] = {
      {"0f05", Reason::kSyscall, 1, 2},     {"f390", Reason::kPause, 1, 2},
      {"0f31", Reason::kTimestamp, 1, 2},   {"0f01f9", Reason::kTimestamp, 1, 3},
      {"480fc7f1", Reason::kRandom, 1, 4},  {"0fc7f9", Reason::kRandom, 1, 3},
      {"cc", Reason::kException, 1, 1},     {"6802030000 9d 90 90", Reason::kException, 3, 7},
      {"cd80", Reason::kUnsupported, 0, 0}, {"cb", Reason::kUnsupported, 0, 0},
      {"8ee8", Reason::kUnsupported, 0, 0},
  };
  for (const auto& c : cases) {
    Harness harness;
    harness.place(kCode, from_hex(c.code));
    for (const RunOptions& options : kFlavours) {
      Cpu cpu = busy_cpu();
      const Exit exit = harness.run(cpu, options);
      EXPECT_EQ(std::tuple(exit.reason, exit.executed, cpu.rip - kCode),
                std::tuple(c.reason, c.executed, c.length))
          << c.code;
    }
  }
}

TEST(Exits, SyscallSetsRcxAndR11) {
  Harness harness;
  harness.place(kCode, from_hex("f9 0f05"));
  Cpu cpu = Harness::start(kCode);
  harness.run(cpu);
  EXPECT_EQ(cpu.regs[kRcx], kCode + 3);
  EXPECT_EQ(cpu.regs[kR11], 0x203U);
}

TEST(Flags, PopfChangesOnlyThoseOfUserMode) {
  Harness harness;
  harness.place(kCode, from_hex("68fffeffff 9d 9c 58 0f05"));  // All but the trap flag.
  Cpu cpu = Harness::start(kCode);
  harness.run(cpu);
  EXPECT_EQ(cpu.regs[kRax], 0x244ed7U);
  EXPECT_EQ(cpu.rflags, 0x244ed7U);
}

TEST(Fetching, StopsAtTheEndOfExecutableMemory) {
  Harness harness;
  const u64 end = Harness::kCode.end;
  harness.place(end - 1, from_hex("c3"));
  Cpu cpu = Harness::start(end - 1);
  Exit exit = harness.run(cpu);  // Returns to address 0.
  EXPECT_EQ(std::tuple(exit.executed, exit.error_code, exit.address),
            std::tuple(1, kFaultOnFetch, 0));

  harness.place(end - 3, from_hex("90 b801"));
  cpu = Harness::start(end - 3);
  exit = harness.run(cpu);
  EXPECT_EQ(std::tuple(exit.executed, exit.vector, exit.address, cpu.rip),
            std::tuple(1, kPageFault, end, end - 2));
}

TEST(Segments, BasesAreTheGuests) {
  Harness harness;
  // wrgsbase rbx; mov rax, gs:[8]; rdgsbase rcx; wrfsbase rbx; mov rdx, fs:[8]; jmp gs:[16]
  harness.place(kCode,
                from_hex("f3480faedb 65488b042508000000 f3480faec9 f3480faed3 64488b142508000000"
                         "65ff242510000000"));
  for (const RunOptions& options : kFlavours) {
    Cpu cpu = busy_cpu();
    auto* data = reinterpret_cast<u64*>(kData);
    data[2] = Harness::returned();
    EXPECT_EQ(harness.run(cpu, options).reason, Reason::kSyscall);
    EXPECT_EQ(std::tuple(cpu.regs[kRax], cpu.regs[kRdx], cpu.fs_base, cpu.gs_base),
              std::tuple(data[1], data[1], kData, kData));
  }
}

TEST(Cpuid, OffersV3AndNoMore) {
  Harness harness;
  harness.place(kCode, from_hex("b807000000 31c9 0fa2  31c9 0f01d0  0f05"));
  Cpu cpu = Harness::start(kCode);
  harness.run(cpu);
  EXPECT_EQ(cpu.regs[kRbx], 0x40329U);
  EXPECT_EQ(cpu.regs[kRax], kXsaveFeatures);
}

TEST(Accesses, AreThoseOutsideTheStack) {
  Harness harness;
  // mov eax, [rbx+4]; push rax; lock add [rbx], ax; lea rdi, [rbx+64]; mov ecx, 5; rep stosd
  harness.place(kCode, from_hex("8b4304 50 f0660103 488d7b40 b905000000 f3ab 0f05"));
  Cpu cpu = busy_cpu();
  harness.run(cpu, kFlavours.back());
  std::vector<std::tuple<u64, u64, int, bool, bool, bool>> seen;
  seen.reserve(harness.accesses.size());
  for (const Access& a : harness.accesses) {
    seen.emplace_back(a.pc - kCode, a.address - kData, a.size, a.reads, a.writes, a.atomic);
  }
  const decltype(seen) expected{
      {0, 4, 4, true, false, false}, {4, 0, 2, true, true, true}, {17, 64, 20, false, true, false}};
  EXPECT_EQ(seen, expected);
}

TEST(Accesses, OnlyUnlockedUpdatesAreSplittable) {
  const struct {
    const char* code;
    u64 address;
  } cases[] = {{"ff4308", kData + 8}, {"8305 f9ff0000 01", kData},
               {"f0ff03", 0},         {"8703", 0},
               {"8903", 0},           {"0303", 0},
               {"ffc0", 0},           {"0fab03", 0}};
  Harness harness;
  for (const auto& c : cases) {
    harness.place(kCode, from_hex(c.code));
    EXPECT_EQ(harness.translator()
                  .splittable_access(harness.space(), busy_cpu())
                  .value_or(Access{})
                  .address,
              c.address)
        << c.code;
  }
}

}  // namespace
}  // namespace norn::translator
