#include "setup/host_image.h"

#include <sys/stat.h>
#include <unistd.h>

#include "../scratch_folder.h"
#include "setup/command.h"

namespace norn::setup {
namespace {

using Names = std::vector<std::string>;

Names names_in(const timeline::HostListing& listing) {
  Names names;
  for (const auto& entry : listing.entries) names.push_back(entry.name);
  return names;
}

TEST(HostFiles, ListsOnlyOrdinaryFilesAndSortsThem) {
  const ScratchFolder folder;
  for (const char* name : {"b", "a", "output", "output2"}) folder.write(name, "");
  ASSERT_EQ(mkfifo((folder / "fifo").c_str(), 0600), 0);
  ASSERT_EQ(mkdir((folder / ".norn").c_str(), 0700), 0);
  ASSERT_EQ(symlink("nowhere", (folder / "link").c_str()), 0);
  folder.write(".norn/inside", "");

  HostImage image({.files = HostFiles({folder / "output"})});
  EXPECT_EQ(names_in(image.list(folder.path())), (Names{"a", "b", "link", "output2"}));
  EXPECT_EQ(image.stat(folder / "link").link_target, "nowhere");
  EXPECT_EQ(image.stat(folder.path()).modified_ns, 0);
  for (const char* name : {"fifo", ".norn", ".norn/inside", "output"}) {
    EXPECT_EQ(image.stat(folder / name).error, ENOENT) << name;
    EXPECT_NE(image.content(folder / name).content.error, 0) << name;
  }
}

TEST(HostFiles, TheKernelsFoldersAreEmpty) {
  const HostFiles files;
  for (const char* path : {"/proc", "/sys", "/dev", "/run"}) {
    EXPECT_TRUE(S_ISDIR(files.stat(path).mode)) << path;
    EXPECT_TRUE(files.list(path) == timeline::HostListing{}) << path;
  }
  EXPECT_EQ(files.stat("/proc/version").error, ENOENT);
  EXPECT_FALSE(open_regular_file("/proc/version"));
}

TEST(HostImage, AnswersNeverChange) {
  const ScratchFolder folder;
  const ScratchFolder store;
  const std::string path = folder.write("file", "first");
  HostImage image({HostFiles(), ContentStore(store.path(), kMiB)});
  const auto ask = [&] {
    return std::tuple{image.stat(path), image.stat(folder / "later"), image.list(folder.path()),
                      image.content(path), read_file(image.source_of(path), kMiB)};
  };
  const auto before = ask();
  folder.write("file", "second, and longer");
  folder.write("later", "");
  EXPECT_TRUE(ask() == before);
}

TEST(HostImage, EqualBytesHaveOneIdWhichIsNeverZero) {
  const ScratchFolder folder;
  HostImage image({.files = HostFiles()});
  const auto id_of = [&](const char* name, const std::string& bytes) {
    return image.content(folder.write(name, bytes)).content.id;
  };
  const std::string large(kMiB, 'x');
  EXPECT_EQ(id_of("a", large), id_of("b", large));
  EXPECT_NE(id_of("c", large + "1"), id_of("d", large + "2"));
  EXPECT_NE(id_of("empty", ""), kNoContent);
}

TEST(HostImage, ReadsInPlaceWhatTheStoreHasNoRoomFor) {
  const ScratchFolder folder;
  const ScratchFolder store;
  HostImage image({HostFiles(), ContentStore(store.path(), 3 * kPageSize)});
  const std::string fits = folder.write("fits", std::string(2 * kPageSize, 'a'));
  const std::string left = folder.write("left", std::string(2 * kPageSize, 'b'));
  image.content(fits);
  EXPECT_EQ(image.content(left).content.size, 2 * kPageSize);
  EXPECT_TRUE(is_within(image.source_of(fits), store.path()));
  EXPECT_EQ(image.source_of(left), left);
  EXPECT_EQ(image.not_copied(), Names{left});
}

TEST(HostImage, AReplayTakesTheCopyThenTheOriginalAndNothingNew) {
  const ScratchFolder folder;
  const ScratchFolder store;
  const std::string path = folder.write("file", "bytes");
  HostImage first({HostFiles(), ContentStore(store.path(), kMiB)});
  first.content(path);
  const std::string copy = first.source_of(path);
  const auto replay = [&] {
    return HostImage({.store = ContentStore(store.path(), 0), .pinned = first.manifest()});
  };

  EXPECT_EQ(replay().source_of(path), copy);
  EXPECT_NE(error_of<InternalError>([&] { replay().stat(path); }), "");
  write_file(copy, "rotted", Readers::kOwner);
  EXPECT_EQ(replay().source_of(path), path);
  folder.write("file", "BYTES");
  EXPECT_NE(error_of(replay).find(path + " has changed"), std::string::npos);
}

TEST(Faults, LevelsAndChanges) {
  const std::pair<const char*, Names> cases[] = {
      {"none", {}},
      {"legacy", {"thread_pause"}},
      {"resilient,-thread_pause", {}},
      {"none,+thread_pause", {"thread_pause"}},
      {"high_availability,-thread_pause,+thread_pause", {"thread_pause"}},
  };
  for (const auto& [text, faults] : cases) EXPECT_EQ(parse_faults(text), faults) << text;
  for (const char* text : {"", "+thread_pause", "none,thread_pause", "none,+", "none,,"}) {
    EXPECT_THROW(parse_faults(text), UserError) << text;
  }
}

TEST(BuildToolHint, KnowsToolsButNotTheirProducts) {
  EXPECT_NE(build_tool_hint(Names{"/usr/bin/go", "test", "./..."}), "");
  EXPECT_NE(build_tool_hint(Names{"make"}), "");
  EXPECT_EQ(build_tool_hint(Names{"go", "version"}), "");
  EXPECT_EQ(build_tool_hint(Names{"./remake"}), "");
}

}  // namespace
}  // namespace norn::setup
