#include <sys/stat.h>

#include <csignal>

#include "../scratch_folder.h"
#include "search/host_share.h"
#include "search/shortlist.h"

namespace norn::search {
namespace {

TEST(HostShare, TakesTheTightestLimitOfAnyAncestor) {
  const ScratchFolder root;
  ASSERT_EQ(mkdir((root / "job").c_str(), 0700), 0);
  root.write("cpu.max", "250000 100000\n");
  root.write("memory.max", "max\n");
  root.write("job/cpu.max", "max 100000\n");
  root.write("job/memory.max", "4096\n");

  const struct {
    HostShare machine;
    const char* group;
    HostShare share;
  } cases[] = {
      {{64, kGiB}, "/job", {3, 4096}},
      {{64, kGiB}, "/", {3, kGiB}},
      {{64, kGiB}, "/not/mounted/here", {3, kGiB}},
      {{2, 1024}, "/job", {2, 1024}},
  };
  for (const auto& c : cases) {
    const HostShare share = within_control_group(c.machine, root.path(), c.group);
    EXPECT_EQ(share.cores, c.share.cores) << c.group;
    EXPECT_EQ(share.memory_bytes, c.share.memory_bytes) << c.group;
  }
}

TEST(Shortlist, TakesLookalikesOnlyAfterANewBranchAndNotWithoutEnd) {
  using timeline::Outcome;
  const Outcome aborted{.end = Outcome::End::kKilled, .status = SIGABRT, .crashes = {{0, SIGABRT}}};
  Shortlist shortlist;
  const auto taken_of_many = [&](const Outcome& outcome, bool took_new_branch) {
    size_t taken = 0;
    for (int round = 0; round < 1000; ++round) taken += shortlist.take(outcome, took_new_branch);
    return taken;
  };
  EXPECT_EQ(taken_of_many({Outcome::End::kExited}, true), 0);
  EXPECT_EQ(taken_of_many(aborted, false), results::Selection::kAlwaysKept);
  EXPECT_GT(taken_of_many(aborted, true), 0);
  EXPECT_EQ(taken_of_many(aborted, true), 0);
}

}  // namespace
}  // namespace norn::search
