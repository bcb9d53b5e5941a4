#include "cli/options.h"

#include <gtest/gtest.h>

#include "base/error.h"
#include "base/text.h"
#include "cli/units.h"

namespace norn::cli {
namespace {

using Words = std::vector<std::string>;

TEST(Units, Times) {
  const std::pair<const char*, Nanos> cases[] = {
      {"250ms", 250 * kMillisecond}, {"1.5s", 1500 * kMillisecond}, {"15m", 900 * kSecond},
      {"2h", 7200 * kSecond},        {"0.001ms", kMicrosecond},
  };
  for (const auto& [text, time] : cases) EXPECT_EQ(parse_time("--until", text), time) << text;
  EXPECT_EQ(parse_time("--duration", "0.5", kMinute), 30 * kSecond);
  for (const char* text : {"", "5", "s", "-1s", "0s", "1 s", "1e3s", "nans", "infs", "9999999h"}) {
    EXPECT_THROW(parse_time("--until", text), UserError) << text;
  }
}

TEST(Units, Sizes) {
  const std::pair<const char*, u64> cases[] = {
      {"4096", 4096}, {"10G", 10 * kGiB}, {"512m", 512 * kMiB}, {"1.5KiB", 1536}, {"2GB", 2 * kGiB},
  };
  for (const auto& [text, size] : cases) EXPECT_EQ(parse_size("--memory", text), size) << text;
  for (const char* text : {"", "G", "b", "0", "-1G", "1X", "99999999T"}) {
    EXPECT_THROW(parse_size("--memory", text), UserError) << text;
  }
}

TEST(CommandLine, LeavesEverythingAfterTheDashesToTheCommand) {
  const Words words = {"exec", "-e", "A=1,2", "-e", "B",      "--seed=1", "--seed",
                       "2",    "--", "ls",    "--", "--help", ""};
  const TargetOptions target = std::get<ExecOptions>(parse_command_line(words)).target;
  EXPECT_EQ(target.command, (Words{"ls", "--", "--help", ""}));
  EXPECT_EQ(target.variables, (Words{"A=1,2", "B"}));
  EXPECT_EQ(target.seed, 2);
}

TEST(CommandLine, PrintedCommandsCanBePasted) {
  EXPECT_EQ(shell_words(Words{"run/a-1.norn", "", "a b", "it's", "$HOME"}),
            R"(run/a-1.norn '' 'a b' 'it'\''s' '$HOME')");
}

}  // namespace
}  // namespace norn::cli
