#include "timeline/replay_file.h"

#include "../scratch_folder.h"
#include "base/codec.h"
#include "base/random.h"
#include "timeline/divergence.h"
#include "timeline/sealed_file.h"

namespace norn::timeline {
namespace {

Replay sample() {
  const ThreadReport thread{1, 2, "race", "running", {{"/bin/race", 0x1234, "main"}}};
  return {
      .setup = {.arguments = {"race", std::string("\xff\0", 2)}, .environment = {"A=b"}},
      .timeline = {7, {{0, Reseed{1, 2}}, {5, Demote{}}, {9, Hold{{3, 4}, true, 5, 6, 7, 8}}}},
      .outcome = {.end = Outcome::End::kKilled,
                  .status = 6,
                  .digest = UINT64_MAX,
                  .crashes = {{10, 6, thread}},
                  .checkpoints = {{100, 200}}},
      .manifest = {.stats = {{"/absent", {.error = ENOENT}}},
                   .listings = {{"/", {0, {{"bin", 4}}}}},
                   .contents = {{"/bin/race", {{0, 11, 12}, {13, 14}}}}},
      .input = "typed\n",
      .cpu_vendor = "GenuineIntel",
  };
}

class ReplayFile : public testing::Test {
 protected:
  std::string saved_bytes(const Replay& replay) {
    save_replay(folder / "saved", replay);
    return read_file(folder / "saved", kMiB);
  }

  std::string error_for(std::string_view bytes) {
    return error_of([&] { load_replay(folder.write("changed", bytes)); });
  }

  ScratchFolder folder;
};

TEST_F(ReplayFile, GivesBackWhatWasSaved) {
  save_replay(folder / "saved", sample());
  EXPECT_TRUE(load_replay(folder / "saved") == sample());
}

TEST_F(ReplayFile, RefusesEveryTruncationAndEveryChangedByte) {
  const std::string bytes = saved_bytes(sample());
  for (size_t at = 1; at < bytes.size(); ++at) {
    EXPECT_TRUE(error_for(bytes.substr(0, at)).ends_with("is truncated")) << at;
    std::string changed = bytes;
    changed[at] ^= 0x10;
    EXPECT_NE(error_for(changed), "") << at;
  }
}

TEST_F(ReplayFile, NamesAnotherSimulationVersion) {
  constexpr size_t kSimulationAt = 12;
  constexpr size_t kChecksumAt = 32;
  std::string bytes = saved_bytes(sample());
  bytes.replace(kSimulationAt, sizeof(u32), codec::encode(kSimulationVersion + 1));
  const u64 checksum =
      hash64(bytes.substr(kChecksumAt + sizeof(u64)), hash64(bytes.data(), kChecksumAt));
  bytes.replace(kChecksumAt, sizeof(u64), codec::encode(checksum));
  EXPECT_NE(error_for(bytes).find("simulation version"), std::string::npos);
}

TEST_F(ReplayFile, RefusesWhatNoRunCouldHaveSaved) {
  void (*const changes[])(Replay&) = {
      [](Replay& replay) { replay.setup.arguments.clear(); },
      [](Replay& replay) { replay.setup.cpus = 0; },
      [](Replay& replay) { replay.setup.directory = "relative"; },
      [](Replay& replay) { replay.timeline.interventions[0].at = 6; },
  };
  for (const auto change : changes) {
    Replay replay = sample();
    change(replay);
    EXPECT_NE(error_for(saved_bytes(replay)).find("is damaged"), std::string::npos);
  }
}

TEST(Codec, TakesAnyBytes) {
  const std::string good = codec::encode(sample());
  Random random(1);
  int refused = 0;
  for (int round = 0; round < 20'000; ++round) {
    std::string bytes = good;
    bytes[random.below(bytes.size())] = static_cast<char>(random.next());
    const std::optional<Replay> decoded = codec::decode<Replay>(bytes);
    if (decoded) {
      EXPECT_LE(codec::encode(*decoded).size(), good.size());
    } else {
      ++refused;
    }
    EXPECT_FALSE(codec::decode<Replay>(good.substr(0, random.below(good.size()))));
  }
  EXPECT_GT(refused, 0);
}

TEST(Divergence, NamesWhatDiffers) {
  const Outcome first = sample().outcome;
  Outcome not_unwound = first;
  not_unwound.crashes[0].thread.stack.clear();
  EXPECT_FALSE(find_divergence(first, not_unwound));
  const std::pair<void (*)(Outcome&), const char*> cases[] = {
      {[](Outcome& second) { second.end = Outcome::End::kDiverged; }, "digest was wrong"},
      {[](Outcome& second) { second.digest = 1; }, "0000000000000001"},
      {[](Outcome& second) { second.crashes.clear(); }, "other crashes"},
      {[](Outcome& second) { ++second.time; }, "time"},
  };
  for (const auto& [change, fragment] : cases) {
    Outcome second = first;
    change(second);
    EXPECT_NE(find_divergence(first, second).value_or("").find(fragment), std::string::npos);
  }
}

}  // namespace
}  // namespace norn::timeline
