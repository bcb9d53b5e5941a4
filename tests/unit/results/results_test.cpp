#include <gtest/gtest.h>

#include <csignal>

#include "base/codec.h"
#include "base/random.h"
#include "base/text.h"
#include "results/describe.h"
#include "results/json.h"
#include "results/selection.h"

namespace norn::results {
namespace {

using timeline::Outcome;
using End = Outcome::End;
using enum Verdict;

Outcome crash_at(u64 offset) {
  return {.end = End::kKilled,
          .status = SIGSEGV,
          .crashes = {{0, SIGSEGV, {.name = "program", .stack = {{"/program", offset}}}}}};
}

const struct {
  const char* name;
  Outcome outcome;
  PerProperty<Verdict> verdicts;
} kCases[] = {
    {"success", {End::kExited, 0}, {kHolds, kHolds, kHolds}},
    {"exit 1", {End::kExited, 1}, {kHolds, kHolds, kFails}},
    {"terminated", {End::kKilled, SIGTERM}, {kHolds, kHolds, kFails}},
    {"crashed", crash_at(1), {kFails, kHolds, kNone}},
    {"child crashed", {.end = End::kExited, .crashes = {{0, SIGABRT}}}, {kFails, kHolds, kHolds}},
    {"deadlock", {End::kDeadlock}, {kHolds, kFails, kNone}},
    {"time limit", {End::kTimeLimit}, {kHolds, kFails, kNone}},
    {"cut short", {.end = End::kUnfinished, .crashes = {{0, SIGABRT}}}, {kNone, kNone, kNone}},
    {"not started", {End::kNotStarted, ENOENT}, {kNone, kNone, kNone}},
};

TEST(Properties, JudgeEachKindOfEnd) {
  for (const auto& c : kCases) {
    for (const Property property : kProperties) {
      EXPECT_EQ(judge(property, c.outcome), c.verdicts[property])
          << c.name << ": " << info(property).name;
    }
  }
}

TEST(Tally, DoesNotDependOnHowReportsAreBatched) {
  Random random(1);
  Tally whole;
  Tally merged;
  Tally batch;
  for (int round = 0; round < 1000; ++round) {
    Outcome outcome = kCases[random.below(std::size(kCases))].outcome;
    outcome.time = static_cast<Nanos>(random.below(kSecond));
    outcome.unsupported = {{random.one_in(2) ? "a" : "b", random.below(5)}};
    whole.add(outcome);
    batch.add(outcome);
    if (random.one_in(10)) merged.add(std::exchange(batch, {}));
  }
  merged.add(batch);
  EXPECT_EQ(codec::encode(merged), codec::encode(whole));
  const Tally::Counts crashes = whole.counts[Property::kNoCrashes];
  EXPECT_EQ(crashes.examples + crashes.counterexamples, whole.timelines);
}

TEST(Selection, KeepsTheFirstFewAndThenOnlyNewKinds) {
  Selection selection;
  const auto kept_of = [&](u64 count, u64 first_offset, u64 step) {
    size_t kept = 0;
    for (u64 index = 0; index < count; ++index) {
      if (selection.take(Property::kNoCrashes, crash_at(first_offset + index * step))) ++kept;
    }
    return kept;
  };
  EXPECT_FALSE(selection.take(Property::kZeroExitCode, crash_at(1)));
  EXPECT_EQ(kept_of(100, 1, 0), Selection::kAlwaysKept);
  EXPECT_EQ(kept_of(100, 2, 0), 1);
  EXPECT_EQ(kept_of(100, 3, 1), Selection::kKeptMax - Selection::kAlwaysKept - 1);
}

TEST(Describe, ThreadsInOnePlaceShareAnEntry) {
  Outcome outcome{.end = End::kDeadlock, .time = kSecond / 2, .unsupported = {{"bpf", 2}}};
  for (const i32 tid : {1, 2, 3}) {
    outcome.threads.push_back({1, tid, "pool", tid == 2 ? "read" : "futex", {{"/p", 16, "work"}}});
  }
  EXPECT_EQ(indented(describe_failure(Property::kCommandsFinish, outcome), ""),
            "deadlock: no thread can ever wake at 0.500000s\n"
            "  pool (pid 1, thread 1 and 1 more): futex\n"
            "    at work (p+0x10)\n"
            "  pool (pid 1, thread 2): read\n"
            "    at work (p+0x10)\n"
            "this may be norn's fault, as it follows unsupported calls: bpf (2 times)\n");
}

TEST(Printable, EscapesAllButPlainCharacters) {
  const std::pair<const char*, const char*> cases[] = {
      {"plain, caf\u00e9, \U0001f600", "plain, caf\u00e9, \U0001f600"},
      {"\x1b[2J\r\n\x7f", R"(\x1b[2J\x0d\x0a\x7f)"},
      {"\xc2\x9b", R"(\xc2\x9b)"},
      {"\xc0\xaf", R"(\xc0\xaf)"},
      {"\xed\xa0\x80", R"(\xed\xa0\x80)"},
      {"\xf4\x90\x80\x80", R"(\xf4\x90\x80\x80)"},
      {"cut \xe2\x82", R"(cut \xe2\x82)"},
  };
  for (const auto& [text, shown] : cases) EXPECT_EQ(printable(text), shown);
}

// The JSON library throws on text that is not UTF-8.
TEST(Json, TakesAnyBytesFromAGuest) {
  Random random(2);
  for (int round = 0; round < 2000; ++round) {
    std::string text(random.below(12), '\0');
    random.fill(text.data(), text.size());
    Outcome outcome = crash_at(1);
    outcome.crashes[0].thread = {1, 1, text, text, {{text, 0, text}}};
    outcome.unsupported = {{text, 1}};
    Summary summary{.error = text, .setup = {.arguments = {text}}};
    summary.tally.add(outcome);
    summary.counterexamples.push_back({Property::kNoCrashes, "file", outcome, {text}});
    EXPECT_NO_THROW(results_json(summary));
    EXPECT_NO_THROW(stats_json(outcome, 0, 0));
  }
}

}  // namespace
}  // namespace norn::results
