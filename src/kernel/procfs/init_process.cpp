// /proc/1. The container's first process is a stand-in, shown as one that only ever sleeps.

#include "kernel/procfs/reports.h"
#include "kernel/time/clock.h"

namespace norn::kernel::procfs {
namespace {

Text init_stat(const Query& /*query*/) {
  return fmt::format(
      "1 (init) S 0 1 1 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 {} 0 0 {} "
      "0 0 0 0 0 0 0 0 0 0 0 0 17 0 0 0 0 0 0 0 0 0 0 0 0 0 0\n",
      Clock::kUptime / kClockTick, UINT64_MAX);
}

// It has the mounts of whoever asks.
template <Text (*kReport)(const Query&)>
Text as_reader(const Query& query) {
  Query own = query;
  own.task = &query.reader;
  return kReport(own);
}

constexpr std::string_view kStatus =
    "Name:\tinit\nState:\tS (sleeping)\nTgid:\t1\nNgid:\t0\nPid:\t1\nPPid:\t0\nTracerPid:\t0\n"
    "Uid:\t0\t0\t0\t0\nGid:\t0\t0\t0\t0\nFDSize:\t0\nGroups:\t \nNStgid:\t1\nNSpid:\t1\n"
    "NSpgid:\t1\nNSsid:\t1\nThreads:\t1\n"
    "voluntary_ctxt_switches:\t0\nnonvoluntary_ctxt_switches:\t0\n";

extern const Node kTasks[1];

}  // namespace

constexpr Node kInitEntries[] = {
    file("cgroup", "0::/\n"),
    file("cmdline", {"init", sizeof "init"}),
    file("comm", "init\n"),
    file("environ", ""),
    directory("fd"),
    file("maps", ""),
    file("mountinfo", as_reader<process_mountinfo>),
    file("mounts", as_reader<process_mounts>),
    link("root", "/"),
    file("stat", init_stat),
    file("statm", "0 0 0 0 0 0 0\n"),
    file("status", kStatus),
    directory("task", kTasks),
};

namespace {

constexpr Node kTasks[] = {
    directory("1", std::span(kInitEntries).first(std::size(kInitEntries) - 1))};

}  // namespace

}  // namespace norn::kernel::procfs
