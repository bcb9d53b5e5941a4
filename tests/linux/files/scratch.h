#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <grp.h>
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <functional>
#include <set>
#include <string>
#include <vector>

// 0, or the errno of a call that failed.
inline int error_of(long result) { return result < 0 ? errno : 0; }

#define EXPECT_OK(call) EXPECT_EQ(error_of(call), 0)
#define EXPECT_ERRNO(call, error) EXPECT_EQ(error_of(call), error)

inline std::string read_some(int fd, size_t size_max = 4096) {
  std::string text(size_max, '\0');
  text.resize(std::max<ssize_t>(read(fd, text.data(), size_max), 0));
  return text;
}

inline std::string read_file(const std::string& path) {
  const int fd = open(path.c_str(), O_RDONLY);
  EXPECT_OK(fd) << path;
  std::string text;
  for (std::string part; !(part = read_some(fd)).empty();) text += part;
  close(fd);
  return text;
}

inline void write_all(int fd, std::string_view text) {
  EXPECT_EQ(write(fd, text.data(), text.size()), static_cast<ssize_t>(text.size()));
}

inline void write_file(const std::string& path, std::string_view text = "") {
  const int fd = open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0644);
  write_all(fd, text);
  close(fd);
}

inline std::string read_link(const std::string& path) {
  std::string text(4096, '\0');
  text.resize(std::max<ssize_t>(readlink(path.c_str(), text.data(), text.size()), 0));
  return text;
}

inline std::string fd_path(int fd) { return "/proc/self/fd/" + std::to_string(fd); }

inline struct stat status_of(const std::string& path) {
  struct stat status {};
  EXPECT_OK(lstat(path.c_str(), &status)) << path;
  return status;
}

inline struct stat status_of(int fd) {
  struct stat status {};
  EXPECT_OK(fstat(fd, &status));
  return status;
}

using Names = std::set<std::string>;

// Without "." and "..".
inline Names list(const std::string& path) {
  Names names;
  DIR* directory = opendir(path.c_str());
  EXPECT_NE(directory, nullptr) << path;
  if (directory == nullptr) return names;
  while (const dirent* entry = readdir(directory)) EXPECT_TRUE(names.insert(entry->d_name).second);
  closedir(directory);
  EXPECT_EQ(names.erase(".") + names.erase(".."), 2U);
  return names;
}

// The child's exit status says whether its expectations held.
inline pid_t start_child(const std::function<void()>& body) {
  fflush(stdout);
  const pid_t child = fork();
  if (child != 0) return child;
  body();
  fflush(stdout);
  _exit(testing::Test::HasFailure() ? 1 : 0);
}

inline int await_child(pid_t child, int options = 0) {
  int status = -1;
  EXPECT_EQ(waitpid(child, &status, options), child);
  return status;
}

inline void in_child(const std::function<void()>& body) {
  EXPECT_EQ(await_child(start_child(body)), 0);
}

inline void as_ordinary_user(const std::function<void()>& body) {
  in_child([&] {
    constexpr uid_t kNobody = 65534;
    if (geteuid() == 0) {
      EXPECT_OK(chown(".", kNobody, kNobody) | setgroups(0, nullptr) | setgid(kNobody));
      EXPECT_OK(setuid(kNobody));
    }
    body();
  });
}

// A call, and the errno that it should give.
struct Case {
  const char* text;
  int line;
  int result;
  int expected;
};
#define CASE(call, error) \
  Case { #call, __LINE__, error_of(call), error }

// The calls have been made by now, in order.
inline void expect_cases(std::initializer_list<Case> cases) {
  for (const Case& c : cases)
    EXPECT_EQ(c.result, c.expected) << "line " << c.line << ": " << c.text;
}

// Runs each test in an empty directory, and closes what it leaves open.
class Scratch : public testing::Test {
 protected:
  void SetUp() override {
    umask(022);
    ASSERT_NE(mkdtemp(directory.data()), nullptr);
    start_ = open(".", O_PATH);
    ASSERT_EQ(chdir(directory.c_str()), 0);
  }

  void TearDown() override {
    EXPECT_OK(fchdir(start_));
    closefrom(start_);
    const auto remove_one = [](const char* path, const struct stat*, int, FTW*) {
      return remove(path);
    };
    EXPECT_OK(nftw(directory.c_str(), remove_one, 16, FTW_DEPTH | FTW_PHYS));
  }

  std::string directory = "/tmp/norn-test-XXXXXX";

 private:
  int start_ = -1;
};
