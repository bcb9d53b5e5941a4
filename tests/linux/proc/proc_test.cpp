// /proc and /sys agree with what the system calls say.

#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/statfs.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include <csignal>
#include <sstream>
#include <thread>

#include "files/scratch.h"

namespace {

using Proc = Scratch;
using std::to_string;

// The rest of the line that starts with `label`, without the space in front.
std::string value_of(const std::string& path, const std::string& label) {
  const std::string text = "\n" + read_file(path);
  const size_t line = text.find("\n" + label);
  if (line == std::string::npos) return "(missing)";
  const size_t start = text.find_first_not_of(" \t", line + 1 + label.size());
  return text.substr(start, text.find('\n', start) - start);
}

// Numbered from 1, as in proc(5). The name must have no space.
std::vector<std::string> stat_fields(const std::string& directory) {
  std::istringstream text(read_file(directory + "/stat"));
  std::vector<std::string> fields(1);
  for (std::string field; text >> field;) fields.push_back(field);
  return fields;
}

std::string hex(const void* address) {
  std::ostringstream text;
  text << std::hex << reinterpret_cast<uintptr_t>(address);
  return text.str();
}

TEST_F(Proc, StatusAndStatDescribeTheProcess) {
  in_child([] {
    prctl(PR_SET_NAME, "renamed");
    umask(027);
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    sigprocmask(SIG_SETMASK, &blocked, nullptr);
    kill(getpid(), SIGUSR1);
    const std::pair<const char*, std::string> rows[] = {
        {"Name:", "renamed"},
        {"Umask:", "0027"},
        {"State:", "R (running)"},
        {"Pid:", to_string(getpid())},
        {"PPid:", to_string(getppid())},
        {"Threads:", "1"},
        {"SigBlk:", "0000000000000200"},
        {"ShdPnd:", "0000000000000200"},
    };
    for (const auto& [label, value] : rows) EXPECT_EQ(value_of("/proc/self/status", label), value);

    const std::vector<std::string> fields = stat_fields("/proc/self");
    ASSERT_EQ(fields.size(), 53U);
    const std::pair<int, long> numbers[] = {{1, getpid()},  {4, getppid()}, {5, getpgrp()},
                                            {6, getsid(0)}, {20, 1},        {38, SIGCHLD}};
    for (const auto& [field, value] : numbers) EXPECT_EQ(fields[field], to_string(value)) << field;
    EXPECT_EQ(fields[2], "(renamed)");
    EXPECT_EQ(std::stoul(fields[48]), reinterpret_cast<uintptr_t>(program_invocation_name));
    EXPECT_GT(std::stol(fields[24]), 0);
  });
}

TEST_F(Proc, AncestorsCanBeFollowedToTheFirstProcess) {
  for (std::string pid = to_string(getpid()); pid != "0";) {
    pid = value_of("/proc/" + pid + "/status", "PPid:");
    ASSERT_NE(pid, "(missing)");
  }
  EXPECT_TRUE(list("/proc").contains("1"));
  const std::vector<std::string> fields = stat_fields("/proc/1/task/1");
  ASSERT_EQ(fields.size(), 53U);
  EXPECT_EQ(fields[41], to_string(sched_getscheduler(1) & ~SCHED_RESET_ON_FORK));
}

TEST_F(Proc, ZombieIsShownUntilReaped) {
  const pid_t child = start_child([] {});
  const std::string path = "/proc/" + to_string(child);
  siginfo_t info;
  EXPECT_OK(waitid(P_PID, child, &info, WEXITED | WNOWAIT));
  EXPECT_EQ(stat_fields(path)[3], "Z");
  EXPECT_EQ(read_file(path + "/cmdline"), "");
  EXPECT_TRUE(list("/proc").contains(to_string(child)));
  const int fd = open((path + "/stat").c_str(), O_RDONLY);
  await_child(child);
  char byte = 0;
  expect_cases({CASE(read(fd, &byte, 1), ESRCH), CASE(access(path.c_str(), F_OK), ENOENT)});
}

TEST_F(Proc, ThreadsHaveTheirOwnDirectories) {
  std::thread([] {
    const std::string pid = to_string(getpid());
    const std::string tid = to_string(gettid());
    EXPECT_EQ(list("/proc/self/task"), (Names{pid, tid}));
    EXPECT_EQ(status_of("/proc/self/task").st_nlink, 4U);
    EXPECT_EQ(read_link("/proc/thread-self"), pid + "/task/" + tid);
    EXPECT_FALSE(list("/proc").contains(tid));
    EXPECT_EQ(value_of("/proc/" + tid + "/status", "Tgid:"), pid);
    write_file("/proc/thread-self/comm", "a name that is too long");
    EXPECT_EQ(read_file("/proc/self/task/" + tid + "/comm"), "a name that is \n");
    EXPECT_NE(read_file("/proc/self/comm"), "a name that is \n");
  }).join();
}

TEST_F(Proc, MapsShowEachMapping) {
  const int fd = open("file", O_CREAT | O_RDWR, 0644);
  auto* start = static_cast<char*>(mmap(nullptr, 8192, PROT_READ, MAP_SHARED, fd, 4096));
  const std::string range = hex(start) + "-" + hex(start + 8192);
  for (const char* path : {"/proc/self/maps", "/proc/self/smaps"}) {
    const std::string line = value_of(path, range);
    EXPECT_TRUE(line.starts_with("r--s 00001000 ")) << line;
    EXPECT_EQ(range.size() + 1 + line.find('/'), 73U);
    EXPECT_TRUE(line.ends_with(directory + "/file")) << line;
  }
  munmap(start, 8192);
  EXPECT_EQ(value_of("/proc/self/maps", range), "(missing)");

  // glibc finds the first thread's stack there.
  pthread_attr_t attributes;
  ASSERT_EQ(pthread_getattr_np(pthread_self(), &attributes), 0);
  void* stack = nullptr;
  size_t size = 0;
  pthread_attr_getstack(&attributes, &stack, &size);
  EXPECT_LT(reinterpret_cast<char*>(&size) - static_cast<char*>(stack) + size_t{0}, size);
  pthread_attr_destroy(&attributes);
}

TEST_F(Proc, ProgramsOwnBytesCanBeRead) {
  EXPECT_STREQ(read_file("/proc/self/cmdline").c_str(), program_invocation_name);
  EXPECT_STREQ(read_file("/proc/self/environ").c_str(), environ[0]);
  EXPECT_TRUE(read_file("/proc/self/exe").starts_with("\177ELF"));
  const unsigned long entry[] = {AT_ENTRY, getauxval(AT_ENTRY)};
  EXPECT_NE(
      read_file("/proc/self/auxv").find(reinterpret_cast<const char*>(entry), 0, sizeof entry),
      std::string::npos);
  const int memory = open("/proc/self/mem", O_RDONLY);
  unsigned long copy = 0;
  EXPECT_EQ(pread(memory, &copy, sizeof copy, reinterpret_cast<off_t>(&entry[1])), 8);
  EXPECT_EQ(copy, entry[1]);
  EXPECT_ERRNO(pread(memory, &copy, sizeof copy, 0), EIO);
}

TEST_F(Proc, DescriptorsAreListed) {
  int ends[2];
  EXPECT_OK(pipe(ends));
  const int fd = open("file", O_CREAT | O_WRONLY | O_CLOEXEC, 0644);
  write_all(fd, "abc");
  EXPECT_EQ(read_link("/proc/self/cwd"), directory);
  EXPECT_EQ(read_link("/proc/self/root"), "/");
  EXPECT_EQ(read_link(fd_path(ends[0])), "pipe:[" + to_string(status_of(ends[0]).st_ino) + "]");
  EXPECT_EQ(value_of("/proc/self/fdinfo/" + to_string(fd), "pos:"), "3");
  EXPECT_EQ(value_of("/proc/self/fdinfo/" + to_string(fd), "flags:"), "02100001");
  EXPECT_TRUE(list("/proc/self/fd").contains(to_string(fd)));
  struct stat status {};
  EXPECT_OK(stat(fd_path(ends[0]).c_str(), &status));
  EXPECT_TRUE(S_ISFIFO(status.st_mode));
  close(fd);
  expect_cases({
      CASE(access(fd_path(fd).c_str(), F_OK), ENOENT),
      CASE(access("/proc/self/fd/01", F_OK), ENOENT),
      CASE(access("/proc/self/fd/99999999999999999999", F_OK), ENOENT),
      CASE(access("/proc/0", F_OK), ENOENT),
  });
}

TEST_F(Proc, OtherUsersSeeOnlyWhatIsPublic) {
  if (geteuid() != 0) GTEST_SKIP() << "It takes two users";
  as_ordinary_user([] {
    const int parent = open(("/proc/" + to_string(getppid())).c_str(), O_RDONLY);
    expect_cases({
        CASE(openat(parent, "stat", O_RDONLY), 0),
        CASE(openat(parent, "maps", O_RDONLY), EACCES),
        CASE(openat(parent, "environ", O_RDONLY), EACCES),
        CASE(openat(parent, "fd", O_RDONLY), EACCES),
        CASE(openat(parent, "cwd", O_RDONLY), EACCES),
        CASE(open("/proc/self/fd", O_RDONLY), 0),
    });
  });
}

TEST_F(Proc, MachineAgreesWithTheCalls) {
  struct sysinfo system {};
  utsname names{};
  rlimit files{};
  EXPECT_OK(sysinfo(&system) | uname(&names) | getrlimit(RLIMIT_NOFILE, &files));
  EXPECT_EQ(std::stoul(value_of("/proc/self/limits", "Max open files")), files.rlim_cur);
  EXPECT_EQ(std::stoul(value_of("/proc/meminfo", "MemTotal:")),
            system.totalram * system.mem_unit / 1024);
  EXPECT_NEAR(std::stod(read_file("/proc/uptime")), system.uptime, 60);
  EXPECT_NEAR(std::stol(value_of("/proc/stat", "btime")) + system.uptime, time(nullptr), 60);
  EXPECT_EQ(read_file("/proc/sys/kernel/osrelease"), std::string(names.release) + "\n");
  EXPECT_EQ(read_file("/proc/sys/kernel/hostname"), std::string(names.nodename) + "\n");
  EXPECT_NE(read_file("/proc/sys/kernel/random/uuid"), read_file("/proc/sys/kernel/random/uuid"));

  const std::string last_cpu = "cpu" + to_string(get_nprocs() - 1);
  EXPECT_NE(value_of("/proc/stat", last_cpu), "(missing)");
  EXPECT_TRUE(list("/sys/devices/system/cpu").contains(last_cpu));
}

TEST_F(Proc, MountsAreListed) {
  struct statfs file_system {};
  EXPECT_OK(statfs("/proc/self", &file_system));
  EXPECT_EQ(file_system.f_type, 0x9fa0);
  EXPECT_NE(read_file("/proc/mounts").find(" /proc proc "), std::string::npos);
  EXPECT_NE(read_file("/proc/self/mountinfo").find(" / /proc "), std::string::npos);
}

TEST_F(Proc, FileIsComputedAgainFromItsStart) {
  in_child([] {
    const int fd = open("/proc/self/comm", O_RDONLY);
    prctl(PR_SET_NAME, "first");
    EXPECT_EQ(read_some(fd, 2), "fi");
    prctl(PR_SET_NAME, "second");
    EXPECT_EQ(read_some(fd), "rst\n");
    EXPECT_EQ(lseek(fd, 0, SEEK_SET), 0);
    EXPECT_EQ(read_some(fd), "second\n");
  });
}

}  // namespace
