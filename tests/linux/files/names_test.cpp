// Paths, directories, permissions and attributes.

#include <linux/openat2.h>
#include <sys/statfs.h>
#include <sys/xattr.h>

#include <climits>

#include "files/scratch.h"

namespace {

class Tree : public Scratch {
 protected:
  void SetUp() override {
    Scratch::SetUp();
    write_file("file", "data");
    EXPECT_OK(mkdir("dir", 0755) | mkdir("dir/sub", 0755) | mkdir("empty", 0755));
    EXPECT_OK(symlink("file", "to_file") | symlink("dir/sub", "to_sub"));
    EXPECT_OK(symlink("missing", "dangling") | symlink("loop", "loop"));
  }
};

int open_restricted(const char* path, uint64_t restrictions) {
  const open_how how{.flags = O_RDONLY, .resolve = restrictions};
  return syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
}

TEST_F(Tree, ResolutionGivesTheFirstError) {
  const int file = open("file", O_RDONLY);
  expect_cases({
      CASE(access("", F_OK), ENOENT),
      CASE(access("dir//./sub/../../file", F_OK), 0),
      CASE(access("to_sub/../sub", F_OK), 0),
      CASE(access("/../../tmp", F_OK), 0),
      CASE(access("/proc/../dev/shm/../../tmp", F_OK), 0),
      CASE(access("file/", F_OK), ENOTDIR),
      CASE(access("file/.", F_OK), ENOTDIR),
      CASE(access("to_file/", F_OK), ENOTDIR),
      CASE(access("missing/..", F_OK), ENOENT),
      CASE(access("dangling", F_OK), ENOENT),
      CASE(access("loop", F_OK), ELOOP),
      CASE(access("loop/x", F_OK), ELOOP),
      CASE(access(std::string(NAME_MAX, 'x').c_str(), F_OK), ENOENT),
      CASE(access(std::string(NAME_MAX + 1, 'x').c_str(), F_OK), ENAMETOOLONG),
      CASE(access(std::string(PATH_MAX - 1, '/').c_str(), F_OK), 0),
      CASE(access(std::string(PATH_MAX, '/').c_str(), F_OK), ENAMETOOLONG),
      CASE(access("file", X_OK), EACCES),
      CASE(access("file", 8), EINVAL),
      CASE(syscall(SYS_access, 1, F_OK), EFAULT),
      CASE(openat(-1, "file", O_RDONLY), EBADF),
      CASE(openat(-1, "/", O_RDONLY), 0),
      CASE(openat(file, "x", O_RDONLY), ENOTDIR),
      CASE(chdir("file"), ENOTDIR),
      CASE(fchdir(file), ENOTDIR),
      CASE(open_restricted("dir/../file", RESOLVE_BENEATH), 0),
      CASE(open_restricted("..", RESOLVE_BENEATH), EXDEV),
      CASE(open_restricted("/tmp", RESOLVE_BENEATH), EXDEV),
      CASE(open_restricted("/../file", RESOLVE_IN_ROOT), 0),
      CASE(open_restricted("to_file", RESOLVE_NO_SYMLINKS), ELOOP),
      CASE(open_restricted("/proc/self/cwd", RESOLVE_NO_MAGICLINKS), ELOOP),
      CASE(open_restricted("/proc/self", RESOLVE_NO_XDEV), EXDEV),
  });
}

TEST_F(Tree, FortyLinksAreFollowed) {
  std::string target = "file";
  for (int count = 1; count <= 41; ++count) {
    const std::string name = std::to_string(count);
    EXPECT_OK(symlink(target.c_str(), name.c_str()));
    target = name;
  }
  expect_cases({CASE(access("40", F_OK), 0), CASE(access("41", F_OK), ELOOP)});
}

TEST_F(Tree, OpenChecksItsFlags) {
  expect_cases({
      CASE(open("dir", O_WRONLY), EISDIR),
      CASE(open("dir", O_CREAT, 0644), EISDIR),
      CASE(open("new/", O_CREAT, 0644), EISDIR),
      CASE(open(".", O_CREAT | O_EXCL, 0644), EEXIST),
      CASE(open("file", O_DIRECTORY), ENOTDIR),
      CASE(open("file", O_CREAT | O_EXCL, 0644), EEXIST),
      CASE(open("to_file", O_NOFOLLOW), ELOOP),
      CASE(open("to_file", O_NOFOLLOW | O_PATH), 0),
      CASE(open("to_sub/", O_NOFOLLOW), 0),
      CASE(open("to_sub", O_NOFOLLOW | O_DIRECTORY), ENOTDIR),
      CASE(open("dangling", O_CREAT | O_EXCL, 0644), EEXIST),
      CASE(open("dangling", O_CREAT, 0644), 0),
      CASE(access("missing", F_OK), 0),
      CASE(open("loop", O_CREAT, 0644), ELOOP),
      CASE(open(".", O_TMPFILE | O_RDONLY, 0644), EINVAL),
      CASE(open("file", O_TMPFILE | O_RDWR, 0644), ENOTDIR),
      CASE(open("/proc/new", O_CREAT, 0644), ENOENT),
  });
}

TEST_F(Tree, CreatingAndRemovingGiveTheFirstError) {
  expect_cases({
      CASE(mkdir("dir", 0755), EEXIST),
      CASE(mkdir("dangling", 0755), EEXIST),
      CASE(mkdir("/", 0755), EEXIST),
      CASE(mkdir("missing/x", 0755), ENOENT),
      CASE(mkdir("new/", 0755), 0),
      CASE(symlink("", "link"), ENOENT),
      CASE(symlink("x", "link/"), ENOENT),
      CASE(mknod("node", S_IFDIR, 0), EPERM),
      CASE(mknod("node", S_IFLNK, 0), EINVAL),
      CASE(mknod("node", S_IFSOCK | 0644, 0), 0),
      CASE(open("node", O_RDONLY), ENXIO),
      CASE(link("dir", "link"), EPERM),
      CASE(link("file", "dir"), EEXIST),
      CASE(link("/dev/null", "link"), EXDEV),
      CASE(unlink("dir"), EISDIR),
      CASE(unlink("."), EISDIR),
      CASE(unlink("file/"), ENOTDIR),
      CASE(unlink("missing"), ENOENT),
      CASE(unlinkat(AT_FDCWD, "file", 1), EINVAL),
      CASE(rmdir("dir"), ENOTEMPTY),
      CASE(rmdir("empty/."), EINVAL),
      CASE(rmdir("empty/.."), ENOTEMPTY),
      CASE(rmdir("file"), ENOTDIR),
      CASE(rmdir("to_sub/"), ENOTDIR),
      CASE(rmdir("empty/"), 0),
  });
}

TEST_F(Tree, RenameGivesTheFirstError) {
  const auto rename_with = [](const char* from, const char* to, unsigned flags) {
    return renameat2(AT_FDCWD, from, AT_FDCWD, to, flags);
  };
  expect_cases({
      CASE(rename("missing", "x"), ENOENT),
      CASE(rename("file", "empty"), EISDIR),
      CASE(rename("empty", "file"), ENOTDIR),
      CASE(rename("empty", "dir"), ENOTEMPTY),
      CASE(rename("dir", "dir/sub/x"), EINVAL),
      CASE(rename("dir/sub", "dir"), ENOTEMPTY),
      CASE(rename("dir/.", "x"), EBUSY),
      CASE(rename("file", "x/"), ENOTDIR),
      CASE(rename("file", "/dev/x"), EXDEV),
      CASE(rename("dir", "dir"), 0),
      CASE(rename_with("file", "to_file", RENAME_NOREPLACE), EEXIST),
      CASE(rename_with("file", "missing", RENAME_EXCHANGE), ENOENT),
      CASE(rename_with("file", "dir", RENAME_EXCHANGE | RENAME_NOREPLACE), EINVAL),
      CASE(rename_with("file", "dir/sub", RENAME_EXCHANGE), 0),
      CASE(rename("file", "empty"), 0),
  });
  EXPECT_EQ(read_file("dir/sub"), "data");
  EXPECT_EQ(list("."), (Names{"dangling", "dir", "empty", "loop", "to_file", "to_sub"}));
}

TEST_F(Tree, OpenFilesFollowTheirNames) {
  const int fd = open("file", O_RDONLY);
  EXPECT_OK(rename("file", "dir/moved") | rename("dir", "other") | chdir("other/sub"));
  EXPECT_EQ(read_link(fd_path(fd)), directory + "/other/moved");
  EXPECT_OK(link("../moved", "../second") | unlink("../moved"));
  EXPECT_EQ(read_link(fd_path(fd)), directory + "/other/moved (deleted)");
  EXPECT_EQ(status_of(fd).st_nlink, 1U);
  EXPECT_OK(unlink("../second"));
  EXPECT_EQ(status_of(fd).st_nlink, 0U);
  EXPECT_EQ(read_file(fd_path(fd)), "data");

  char name[PATH_MAX];
  EXPECT_EQ(getcwd(name, sizeof name), directory + "/other/sub");
  expect_cases({
      CASE(syscall(SYS_getcwd, name, 3), ERANGE),
      CASE(rmdir("../sub"), 0),
      CASE(syscall(SYS_getcwd, name, sizeof name), ENOENT),
      CASE(mkdir("x", 0755), ENOENT),
      CASE(syscall(SYS_getdents64, open(".", O_RDONLY), name, sizeof name), ENOENT),
  });
}

TEST_F(Tree, TemporaryFileCanBeNamedUnlessExclusive) {
  const int fd = open(".", O_TMPFILE | O_RDWR, 0600);
  if (error_of(fd) == EOPNOTSUPP) GTEST_SKIP() << "The host's /tmp has no O_TMPFILE";
  const int exclusive = open(".", O_TMPFILE | O_RDWR | O_EXCL, 0600);
  write_all(fd, "late");
  const auto name = [](int file, const char* path) {
    return linkat(AT_FDCWD, fd_path(file).c_str(), AT_FDCWD, path, AT_SYMLINK_FOLLOW);
  };
  expect_cases({CASE(name(fd, "named"), 0), CASE(name(exclusive, "other"), ENOENT)});
  EXPECT_EQ(read_file("named"), "late");
}

TEST_F(Tree, ListingShowsEachLastingEntryOnceUnderChange) {
  constexpr int kFiles = 300;
  for (int index = 0; index < kFiles; ++index) write_file("empty/old" + std::to_string(index));
  const int fd = open("empty", O_RDONLY);
  alignas(dirent64) char records[128];
  EXPECT_ERRNO(getdents64(fd, records, 8), EINVAL);
  std::multiset<std::string> seen;
  for (ssize_t size = 0; (size = getdents64(fd, records, sizeof records)) > 0;) {
    for (char* next = records; next < records + size;) {
      const auto* entry = reinterpret_cast<dirent64*>(next);
      next += entry->d_reclen;
      const std::string name = entry->d_name;
      if (!name.starts_with("old")) continue;
      seen.insert(name);
      EXPECT_EQ(entry->d_ino, status_of("empty/" + name).st_ino);
      EXPECT_OK(renameat(fd, name.c_str(), fd, ("new" + name).c_str()));
    }
  }
  EXPECT_EQ(seen.size(), kFiles);
  EXPECT_EQ(Names(seen.begin(), seen.end()).size(), kFiles);
  EXPECT_EQ(list("empty").size(), kFiles);
}

TEST_F(Tree, ListingResumesAtAnOffset) {
  DIR* listing = opendir(".");
  std::vector<std::pair<long, std::string>> entries;
  for (long offset = 0; const dirent* entry = readdir(listing); offset = telldir(listing)) {
    entries.emplace_back(offset, entry->d_name);
  }
  for (const auto& [offset, name] : entries) {
    seekdir(listing, offset);
    EXPECT_EQ(readdir(listing)->d_name, name);
  }
  closedir(listing);
}

TEST_F(Scratch, PermissionsBindAnOrdinaryUser) {
  as_ordinary_user([] {
    write_file("file");
    const timespec times[2] = {{1, 0}, {1, 0}};
    expect_cases({
        CASE(mkdir("dir", 0755) | mkdir("dir/sub", 0755), 0),
        CASE(chmod("dir", 0600), 0),
        CASE(access("dir/sub", F_OK), EACCES),
        CASE(chdir("dir"), EACCES),
        CASE(chmod("dir", 0500), 0),
        CASE(rmdir("dir/sub"), EACCES),
        CASE(mkdir("dir/sub", 0755), EEXIST),
        CASE(creat("dir/new", 0644), EACCES),
        CASE(rename("file", "dir/new"), EACCES),
        CASE(chmod("dir", 0300), 0),
        CASE(open("dir", O_RDONLY), EACCES),
        CASE(rename("file", "dir/new"), 0),
        CASE(chmod("dir", 0700), 0),
        CASE(open("locked", O_CREAT | O_RDWR, 0), 0),
        CASE(open("locked", O_RDONLY), EACCES),
        CASE(open("locked", O_PATH), 0),
        CASE(truncate("locked", 0), EACCES),
        CASE(chown("locked", 0, -1), EPERM),
        CASE(chown("locked", getuid(), getgid()), 0),
        CASE(chmod("/dev/null", 0666), EPERM),
        CASE(utimensat(AT_FDCWD, "/dev/null", times, 0), EPERM),
        CASE(mknod("device", S_IFCHR | 0644, 0x103), EPERM),
        CASE(chroot("."), EPERM),
    });
  });
}

TEST_F(Scratch, WritingDropsTheSetIdBits) {
  as_ordinary_user([] {
    const int fd = creat("file", 06755);
    EXPECT_EQ(status_of(fd).st_mode & ALLPERMS, 06755U);
    write_all(fd, "x");
    EXPECT_EQ(status_of(fd).st_mode & ALLPERMS, 0755U);
  });
}

TEST_F(Tree, StickyAndSetGroupDirectories) {
  if (geteuid() != 0) GTEST_SKIP() << "It takes two users";
  EXPECT_OK(chown("empty", 0, 77) | chmod("empty", S_ISVTX | S_ISGID | 0777));
  write_file("empty/theirs");
  as_ordinary_user([] {
    expect_cases({
        CASE(unlink("empty/theirs"), EPERM),
        CASE(mkdir("empty/mine", 0777), 0),
        CASE(rename("empty/theirs", "empty/other"), EPERM),
    });
    EXPECT_EQ(status_of("empty/mine").st_gid, 77U);
    EXPECT_EQ(status_of("empty/mine").st_mode & ALLPERMS, S_ISGID | 0755U);
  });
}

TEST_F(Tree, ChrootConfinesPaths) {
  if (geteuid() != 0) GTEST_SKIP() << "It takes root";
  in_child([] {
    EXPECT_OK(chroot("dir") | chdir("/../sub"));
    char name[PATH_MAX];
    EXPECT_STREQ(getcwd(name, sizeof name), "/sub");
    EXPECT_EQ(list("../.."), Names{"sub"});
  });
}

TEST_F(Tree, TimesAreSetAsAsked) {
  const timespec both[2] = {{100, 1}, {200, 2}};
  const timespec only_modified[2] = {{0, UTIME_OMIT}, {-5, 0}};
  const timespec invalid[2] = {{0, -1}, {0, 0}};
  expect_cases({
      CASE(utimensat(AT_FDCWD, "to_file", both, 0), 0),
      CASE(futimens(open("file", O_RDONLY), only_modified), 0),
      CASE(utimensat(AT_FDCWD, "file", invalid, 0), EINVAL),
      CASE(utimensat(AT_FDCWD, "dangling", both, AT_SYMLINK_NOFOLLOW), 0),
      CASE(utimensat(AT_FDCWD, "dir", both, 0), 0),
  });
  EXPECT_EQ(status_of("file").st_atim.tv_nsec, 1);
  EXPECT_EQ(status_of("file").st_mtime, -5);
  EXPECT_EQ(status_of("dangling").st_mtime, 200);
  write_file("file", "new");
  write_file("dir/new");
  EXPECT_NEAR(status_of("file").st_mtime, time(nullptr), 60);
  EXPECT_NEAR(status_of("dir").st_mtime, time(nullptr), 60);
}

TEST_F(Tree, StatxAgreesWithStat) {
  for (const char* path : {"file", "dir", "to_file", "/dev/null", "/usr"}) {
    struct statx extended {};
    EXPECT_OK(statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS, &extended));
    const struct stat status = status_of(path);
    EXPECT_EQ(extended.stx_ino, status.st_ino) << path;
    EXPECT_EQ(extended.stx_mode, status.st_mode) << path;
    EXPECT_EQ(extended.stx_size, status.st_size) << path;
    EXPECT_EQ(extended.stx_mtime.tv_nsec, status.st_mtim.tv_nsec) << path;
    EXPECT_EQ(extended.stx_rdev_major << 8 | extended.stx_rdev_minor, status.st_rdev) << path;
  }
}

TEST_F(Tree, ExtendedAttributes) {
  if (error_of(setxattr("file", "user.a", "one", 3, 0)) == EOPNOTSUPP) {
    GTEST_SKIP() << "The host's /tmp has no user attributes";
  }
  char value[8] = {};
  EXPECT_EQ(getxattr("to_file", "user.a", nullptr, 0), 3);
  EXPECT_EQ(getxattr("file", "user.a", value, sizeof value), 3);
  EXPECT_STREQ(value, "one");
  EXPECT_GE(listxattr("file", nullptr, 0), 7);
  expect_cases({
      CASE(getxattr("file", "user.a", value, 2), ERANGE),
      CASE(getxattr("file", "user.b", value, 8), ENODATA),
      CASE(getxattr("file", "", value, 8), ERANGE),
      CASE(setxattr("file", "user.a", "", 0, XATTR_CREATE), EEXIST),
      CASE(setxattr("file", "user.b", "", 0, XATTR_REPLACE), ENODATA),
      CASE(setxattr("file", "other.a", "", 0, 0), EOPNOTSUPP),
      CASE(lsetxattr("to_file", "user.a", "", 0, 0), EPERM),
      CASE(removexattr("file", "user.a"), 0),
      CASE(removexattr("file", "user.a"), ENODATA),
  });
}

}  // namespace
