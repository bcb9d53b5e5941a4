// Throws random calls at a kernel built with AddressSanitizer and UndefinedBehaviorSanitizer.
// NORN_FUZZ_SEEDS=FIRST:END runs other seeds, and NORN_FUZZ_TRACE prints each call.

#include <elf.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <cstring>

#include "fake_machine.h"
#include "kernel/event_sink.h"
#include "kernel/fs/file_source.h"
#include "kernel/kernel.h"
#include "kernel/sched/scheduler.h"
#include "kernel/signal/send.h"
#include "kernel/task/container.h"
#include "kernel/task/exit.h"
#include "kernel/task/identity.h"
#include "kernel/task/spawn.h"
#include "random_calls.h"
#include "world/console.h"

// A simulation is never taken apart: its heap is replaced whole.
extern "C" const char* __asan_default_options() { return "detect_leaks=0"; }

namespace norn::kernel {
namespace {

constexpr u64 kCallsPerSeed = 4000;
constexpr size_t kTasksWanted = 12;

// A program that is nothing but the scratch memory.
std::vector<u8> make_program() {
  struct {
    Elf64_Ehdr header{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64},
                      .e_type = ET_EXEC,
                      .e_machine = EM_X86_64,
                      .e_phoff = sizeof(Elf64_Ehdr),
                      .e_phentsize = sizeof(Elf64_Phdr),
                      .e_phnum = 1};
    Elf64_Phdr scratch{.p_type = PT_LOAD,
                       .p_flags = PF_R | PF_W,
                       .p_vaddr = RandomCalls::kScratch.start,
                       .p_memsz = RandomCalls::kScratch.size()};
  } program;
  const auto* bytes = reinterpret_cast<const u8*>(&program);
  return {bytes, bytes + sizeof program};
}

class Surroundings final : public EventSink, public FileSource, public world::Console {
 public:
  void on_crash(Task& /*task*/, int /*signal*/) override {}
  void on_trace(std::string_view line) override { std::cerr << line << '\n'; }
  void on_call(Task& /*task*/) override {}

  const timeline::HostStat& stat(std::string_view path) override {
    return path == "/" ? root_ : path == "/program" ? program_ : miss_;
  }
  const timeline::HostListing& list(std::string_view /*path*/) override { return listing_; }
  const timeline::HostContent& content(std::string_view /*path*/) override { return content_; }

  std::span<const u8> input(u64 /*offset*/) override { return {}; }
  bool write(Stream /*stream*/, std::span<const u8> /*bytes*/) override { return true; }

 private:
  timeline::HostStat root_{.mode = S_IFDIR | 0777};
  timeline::HostStat program_{.mode = S_IFREG | 0755, .size = make_program().size()};
  timeline::HostStat miss_{ENOENT};
  timeline::HostListing listing_{.entries = {{"program", S_IFREG >> 12}}};
  timeline::HostContent content_{0, 1, program_.size};
};

class Trial {
 public:
  explicit Trial(u64 seed)
      : calls_(machine_, seed),
        kernel_(machine_, outside_, {2, 64 * kMiB}, seed),
        user_(seed % 3 == 0 ? 1000 : 0) {
    machine_.host_content = make_program();
    machine_.prepare_call = [this](auto space, auto& cpu) { calls_.prepare(space, cpu); };
    outside_.tracing = std::getenv("NORN_FUZZ_TRACE") != nullptr;
    kernel_.add_container("fuzz", outside_);
    nudge();
  }

  // Returns the digest.
  u64 run() {
    EXPECT_EQ(kernel_.scheduler->run(kCallsPerSeed), Scheduler::Halt::kPaused);
    const u64 digest = kernel_.digest.value();
    // Whatever they were doing, all can be killed, and they leave nothing behind.
    watchdog_.cancel();
    for (const auto& [serial, task] : kernel_.scheduler->tasks())
      exit_process(task->process(), SIGKILL);
    kernel_.scheduler->time_limit = kernel_.clock.after(kSecond);
    kernel_.scheduler->run(timeline::kEndOfTime);
    EXPECT_TRUE(kernel_.scheduler->tasks().empty());
    EXPECT_EQ(kernel_.zombies, 0);
    EXPECT_EQ(kernel_.data_bytes, 0);
    return digest;
  }

 private:
  // Interrupts sleepers, thins out crowds and replaces the dead.
  void nudge() {
    watchdog_.set(kernel_.clock.after(200 * kMicrosecond));
    size_t seen = 0;
    for (const auto& [serial, task] : kernel_.scheduler->tasks()) {
      if (task->state == Task::State::kStopped || ++seen > kTasksWanted || random_.one_in(500)) {
        exit_process(task->process(), SIGKILL);
      } else if (task->state == Task::State::kSleeping) {
        (*task->process().actions)[SIGUSR2] = {0x1000, SignalAction::kHasRestorer};
        set_blocked_signals(*task, 0);
        send_signal(*task, make_signal_info(SIGUSR2));
      }
    }
    if (seen >= 2) return;
    // The calls may have removed the program, which a new container has again.
    spawn(kernel_, *kernel_.containers.back(),
          {.arguments = {"/program"},
           .directory = "/",
           .credentials = make_credentials(user_, user_, {}),
           .standard_streams = world::open_standard_streams(kernel_, outside_, {}),
           .on_start_failure = [this](Errno /*error*/) {
             kernel_.add_container("fresh", outside_);
           }});
  }

  FakeMachine machine_;
  Surroundings outside_;
  RandomCalls calls_;
  Kernel kernel_;
  Uid user_;
  Random random_;
  Timer watchdog_{kernel_.clock, [this] { nudge(); }};
};

TEST(Kernel, SurvivesRandomCallsAndRepeatsThem) {
  u64 first = 0;
  u64 end = 30;
  if (const char* seeds = std::getenv("NORN_FUZZ_SEEDS")) sscanf(seeds, "%lu:%lu", &first, &end);
  for (u64 seed = first; seed < end; ++seed) {
    std::cerr << "seed " << seed << '\n';
    const u64 digest = (new Trial(seed))->run();
    if (seed % 4 == 0) {
      EXPECT_EQ((new Trial(seed))->run(), digest);
    }
  }
}

}  // namespace
}  // namespace norn::kernel
