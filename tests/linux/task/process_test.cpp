#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <atomic>
#include <thread>

#include "streams.h"

namespace streams {
namespace {

int pause_for_ever() {
  for (;;) pause();
}

void write_program(const std::string& path, const std::string& text) {
  const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0755));
  put(file, text);
}

TEST(Wait, ReportsStopsContinuesAndDeath) {
  const pid_t child = spawn(pause_for_ever);
  int status = 0;
  EXPECT_EQ(waitpid(child, &status, WNOHANG), 0);
  kill(child, SIGSTOP);
  EXPECT_EQ(waitpid(child, &status, WUNTRACED), child);
  EXPECT_EQ(status, W_STOPCODE(SIGSTOP));
  kill(child, SIGCONT);
  EXPECT_EQ(waitpid(child, &status, WCONTINUED), child);
  EXPECT_TRUE(WIFCONTINUED(status));
  kill(child, SIGTERM);

  siginfo_t info{};
  EXPECT_EQ(waitid(P_PID, child, &info, WEXITED | WNOWAIT), 0);
  EXPECT_EQ(info.si_code, CLD_KILLED);
  EXPECT_EQ(info.si_status, SIGTERM);
  EXPECT_EQ(kill(child, 0), 0) << "a zombie still exists";
  EXPECT_EQ(reap(child), -SIGTERM);
  EXPECT_EQ(outcome(waitpid(-1, nullptr, 0)), -ECHILD);
}

TEST(Wait, LeavesNoZombieWhenSigchldIsIgnored) {
  EXPECT_EQ(reap(spawn([] {
              signal(SIGCHLD, SIG_IGN);
              spawn([] { return 0; });
              return -outcome(wait(nullptr));
            })),
            ECHILD);
}

TEST(Wait, GivesOrphansToTheSubreaper) {
  EXPECT_EQ(reap(spawn([] {
              prctl(PR_SET_CHILD_SUBREAPER, 1);
              const Pair ready = make_pipe();
              reap(spawn([&] {
                spawn([&] {
                  prctl(PR_SET_PDEATHSIG, SIGUSR1);
                  put(ready.writer, "x");
                  return pause_for_ever();
                });
                return static_cast<int>(get(ready.reader).size());
              }));
              int status = 0;
              return wait(&status) > 0 ? WTERMSIG(status) : 0;
            })),
            SIGUSR1);
}

TEST(Wait, WorksThroughAPidfd) {
  const pid_t child = spawn(pause_for_ever);
  const Fd handle(static_cast<int>(syscall(SYS_pidfd_open, child, 0)));
  EXPECT_EQ(events_of(handle), 0);
  EXPECT_EQ(syscall(SYS_pidfd_send_signal, int{handle}, SIGKILL, nullptr, 0), 0);
  await(handle, POLLIN);
  siginfo_t info{};
  EXPECT_EQ(waitid(P_PIDFD, handle, &info, WEXITED), 0);
  EXPECT_EQ(info.si_pid, child);
  EXPECT_EQ(outcome(syscall(SYS_pidfd_send_signal, int{handle}, 0, nullptr, 0)), -ESRCH);
}

TEST(Exit, AProcessOutlivesItsFirstThread) {
  EXPECT_EQ(reap(spawn([] {
              std::thread([] {
                usleep(10'000);
                _exit(7);
              }).detach();
              return static_cast<int>(syscall(SYS_exit, 3));
            })),
            7);
}

TEST(Exec, FromASecondThreadKeepsThePid) {
  Pair output = make_pipe();
  const pid_t child = spawn([&] {
    dup2(output.writer, STDOUT_FILENO);
    std::thread([] { execl("/bin/sh", "sh", "-c", "echo $$", nullptr); }).detach();
    return pause_for_ever();
  });
  output.writer.close();
  EXPECT_EQ(read_to_end(output.reader), std::to_string(child) + "\n");
  EXPECT_EQ(reap(child), 0);
}

TEST(Exec, NamesWhatIsWrongAndReturns) {
  const TemporaryName program;
  const struct {
    std::string text;
    int error;
  } cases[] = {{"", ENOEXEC},
               {"echo\n", ENOEXEC},
               {"#!\n", ENOEXEC},
               {"#!/no/such/interpreter\n", ENOENT},
               {"#!/bin/sh\r\n", ENOENT},
               {"#!/tmp\n", EACCES},
               {"#!" + program.path + "\n", ELOOP},
               {"#!/" + std::string(300, 'x'), ENOEXEC},
               {"\177ELF\2\1\1", ENOEXEC}};
  for (const auto& c : cases) {
    write_program(program.path, c.text);
    EXPECT_EQ(outcome(execl(program.path.c_str(), "x", nullptr)), -c.error) << c.text;
  }
  EXPECT_EQ(outcome(execl("/bin/true", std::string(200'000, 'x').c_str(), nullptr)), -E2BIG);
}

TEST(Exec, PassesAScriptsWholeArgument) {
  const TemporaryName script;
  write_program(script.path, "#!  /bin/echo  one  two \nignored\n");
  Pair output = make_pipe();
  const pid_t child = spawn([&] {
    dup2(output.writer, STDOUT_FILENO);
    return execl(script.path.c_str(), "dropped", "three", nullptr);
  });
  output.writer.close();
  EXPECT_EQ(read_to_end(output.reader), "one  two " + script.path + " three\n");
  EXPECT_EQ(reap(child), 0);
}

TEST(Exec, PosixSpawnReportsFailureThroughSharedMemory) {
  pid_t child = 0;
  char name[] = "none";
  char* const arguments[] = {name, nullptr};
  EXPECT_EQ(posix_spawn(&child, "/no/such/program", nullptr, nullptr, arguments, environ), ENOENT);
}

TEST(Sessions, FollowTheRulesOfGroups) {
  EXPECT_EQ(reap(spawn([] {
              const pid_t outer_group = getpgrp();
              if (setsid() != getpid() || getsid(0) != getpid()) return 1;
              if (outcome(setsid()) != -EPERM || outcome(setpgid(0, 0)) != -EPERM) return 2;
              const pid_t child = spawn(pause_for_ever);
              if (outcome(setpgid(child, outer_group)) != -EPERM) return 3;
              if (setpgid(child, 0) != 0 || kill(-child, SIGKILL) != 0) return 4;
              return reap(child) == -SIGKILL ? 0 : 5;
            })),
            0);
}

TEST(Identity, DroppingRootIsForGood) {
  constexpr uid_t kNobody = 65'534;
  EXPECT_EQ(reap(spawn([] {
              if (geteuid() == 0 && (seteuid(kNobody) != 0 || seteuid(0) != 0)) return 1;
              if (geteuid() == 0 && setuid(kNobody) != 0) return 2;
              const rlimit low{10, 10};
              const rlimit high{20, 20};
              setrlimit(RLIMIT_NOFILE, &low);
              if (outcome(setrlimit(RLIMIT_NOFILE, &high)) != -EPERM) return 3;
              return outcome(setuid(0)) == -EPERM ? 0 : 4;
            })),
            0);
}

TEST(Limits, ProcessorTimeEndsASpinner) {
  EXPECT_EQ(reap(spawn([] {
              const rlimit none{0, 0};
              const rlimit brief{0, 5};
              setrlimit(RLIMIT_CORE, &none);
              signal(SIGXCPU, [](int) { _exit(9); });
              setrlimit(RLIMIT_CPU, &brief);
              for (;;) getppid();
              return 0;
            })),
            9);
}

TEST(ProcessVm, ReadsAChildsCopy) {
  static volatile int value = 1;
  const Pair ready = make_pipe();
  const pid_t child = spawn([&] {
    value = 2;
    put(ready.writer, "x");
    return pause_for_ever();
  });
  get(ready.reader);
  int seen = 0;
  const iovec local{&seen, sizeof seen};
  const iovec remote{const_cast<int*>(&value), sizeof value};
  EXPECT_EQ(process_vm_readv(child, &local, 1, &remote, 1, 0), sizeof seen);
  EXPECT_EQ(seen, 2);
  EXPECT_EQ(value, 1);
  kill(child, SIGKILL);
  EXPECT_EQ(reap(child), -SIGKILL);
}

long futex(void* word, int operation, int value, const void* timeout = nullptr,
           void* other = nullptr, int third = 0) {
  return outcome(syscall(SYS_futex, word, operation, value, timeout, other, third));
}

TEST(Futex, ReportsTheFirstError) {
  int words[2] = {5, 0};
  const timespec brief{0, 1000};
  const timespec bad{0, -1};
  EXPECT_EQ(futex(words, FUTEX_WAIT, 4), -EAGAIN);
  EXPECT_EQ(futex(words, FUTEX_WAIT, 5, &brief), -ETIMEDOUT);
  EXPECT_EQ(futex(words, FUTEX_WAIT, 4, &bad), -EINVAL);
  EXPECT_EQ(futex(words, FUTEX_WAIT_BITSET, 5, &brief, nullptr, 1), -ETIMEDOUT);
  EXPECT_EQ(futex(words, FUTEX_WAIT_BITSET, 5), -EINVAL);
  EXPECT_EQ(futex(reinterpret_cast<char*>(words) + 1, FUTEX_WAKE, 1), -EINVAL);
  EXPECT_EQ(futex(nullptr, FUTEX_WAIT, 0), -EFAULT);
  EXPECT_EQ(futex(words, FUTEX_CMP_REQUEUE, 1, nullptr, words + 1, 6), -EAGAIN);
  EXPECT_EQ(futex(words, FUTEX_WAKE_OP, 1, nullptr, words + 1, FUTEX_OP(FUTEX_OP_ADD, 3, 0, 0)), 0);
  EXPECT_EQ(words[1], 3);
}

TEST(Futex, RequeuesAWaiterOfAnotherProcess) {
  auto* words = static_cast<int*>(
      mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  const pid_t child = spawn([&] { return static_cast<int>(futex(words, FUTEX_WAIT, 0)); });
  const auto* one = reinterpret_cast<void*>(1);
  while (futex(words, FUTEX_CMP_REQUEUE, 0, one, words + 1, 0) == 0) usleep(100);
  EXPECT_EQ(futex(words, FUTEX_WAKE, 1), 0);
  EXPECT_EQ(futex(words + 1, FUTEX_WAKE, 1), 1);
  EXPECT_EQ(reap(child), 0);
}

TEST(Futex, ARobustMutexTellsOfItsOwnersDeath) {
  for (const int protocol : {PTHREAD_PRIO_NONE, PTHREAD_PRIO_INHERIT}) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutexattr_setprotocol(&attributes, protocol);
    pthread_mutex_t mutex;
    pthread_mutex_init(&mutex, &attributes);
    std::atomic<bool> locked = false;
    std::thread owner([&] {
      pthread_mutex_lock(&mutex);
      locked = true;
      usleep(5000);
    });
    while (!locked) sched_yield();
    EXPECT_EQ(pthread_mutex_lock(&mutex), EOWNERDEAD) << protocol;
    EXPECT_EQ(pthread_mutex_consistent(&mutex), 0);
    EXPECT_EQ(pthread_mutex_unlock(&mutex), 0);
    owner.join();
  }
}

TEST(Futex, APriorityInheritingMutexExcludes) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
  pthread_mutex_t mutex;
  pthread_mutex_init(&mutex, &attributes);
  int total = 0;
  const auto add = [&] {
    for (int i = 0; i < 50; ++i) {
      pthread_mutex_lock(&mutex);
      const int seen = total;
      sched_yield();
      total = seen + 1;
      pthread_mutex_unlock(&mutex);
    }
  };
  std::thread threads[] = {std::thread(add), std::thread(add), std::thread(add)};
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(total, 150);
}

}  // namespace
}  // namespace streams
