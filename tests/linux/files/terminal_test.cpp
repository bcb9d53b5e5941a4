// Pseudo-terminals.

#include <poll.h>
#include <pty.h>
#include <termios.h>

#include <csignal>

#include "files/scratch.h"

namespace {

class Pty : public Scratch {
 protected:
  void SetUp() override {
    Scratch::SetUp();
    ASSERT_EQ(openpty(&master, &slave, nullptr, nullptr, nullptr), 0);
  }

  // Linux passes bytes between the ends in the background, so they may come in parts.
  static std::string receive(int fd, size_t size) {
    std::string text;
    pollfd readable{fd, POLLIN, 0};
    while (text.size() < size && poll(&readable, 1, 5000) == 1) {
      const std::string part = read_some(fd, size - text.size());
      if (part.empty()) break;
      text += part;
    }
    return text;
  }

  void configure(const std::function<void(termios&)>& change) const {
    termios settings{};
    EXPECT_OK(tcgetattr(slave, &settings));
    change(settings);
    EXPECT_OK(tcsetattr(slave, TCSANOW, &settings));
  }

  void lead_session() const {
    EXPECT_OK(setsid());
    EXPECT_OK(ioctl(slave, TIOCSCTTY, 0));
  }

  int master = -1;
  int slave = -1;
};

TEST_F(Pty, LinesAreEditedAndEchoed) {
  const struct {
    std::string typed;
    std::string line;
    std::string echo;
  } cases[] = {
      {"plain\r", "plain\n", "plain\r\n"},
      {"ab\177c\n", "ac\n", "ab\b \bc\r\n"},
      {"ab\025c\n", "c\n", "ab\b \b\b \bc\r\n"},
      {"a bc\027\n", "a \n", "a bc\b \b\b \b\r\n"},
      {"a\t\177\n", "a\n", "a\t\b\b\b\b\b\b\b\r\n"},
      {"\001\n", "\001\n", "^A\r\n"},
      {"\026\003\n", "\003\n", "^\b^C\r\n"},
      {"part\004", "part", "part"},
      {"\004", "", ""},
  };
  for (const auto& c : cases) {
    write_all(master, c.typed);
    EXPECT_EQ(read_some(slave), c.line);
    EXPECT_EQ(receive(master, c.echo.size()), c.echo);
  }
}

TEST_F(Pty, ReadTakesOneLineAndOverlongOnesAreCut) {
  configure([](termios& settings) { settings.c_lflag &= ~ECHO; });
  write_all(master, "one\ntwo\n");
  EXPECT_EQ(read_some(slave, 2), "on");
  EXPECT_EQ(read_some(slave), "e\n");
  EXPECT_EQ(read_some(slave), "two\n");
  write_all(master, std::string(5000, 'x') + "\n");
  EXPECT_EQ(read_some(slave, 8192), std::string(4095, 'x') + "\n");
}

TEST_F(Pty, RawModePassesEverythingAndTimesOut) {
  write_all(slave, "a\n");
  EXPECT_EQ(receive(master, 3), "a\r\n");
  configure([](termios& settings) {
    cfmakeraw(&settings);
    settings.c_cc[VMIN] = 0;
    settings.c_cc[VTIME] = 1;
  });
  EXPECT_EQ(read_some(slave), "");
  std::string bytes;
  for (int index = 0; index < 200'000; ++index) bytes += static_cast<char>(index);
  for (const auto& ends : {std::pair(master, slave), {slave, master}}) {
    const pid_t writer = start_child([&] { write_all(ends.first, bytes); });
    EXPECT_TRUE(receive(ends.second, bytes.size()) == bytes);
    EXPECT_EQ(await_child(writer), 0);
  }
}

TEST_F(Pty, SlaveIsLockedAtFirstAndGoesWithItsMaster) {
  const int other = open("/dev/ptmx", O_RDWR | O_NOCTTY);
  const std::string name = ptsname(other);
  EXPECT_ERRNO(open(name.c_str(), O_RDWR | O_NOCTTY), EIO);
  EXPECT_OK(unlockpt(other));
  const int opened = open(name.c_str(), O_RDWR | O_NOCTTY);
  EXPECT_EQ(ttyname(opened), name);
  close(other);
  char byte = 0;
  EXPECT_EQ(read(opened, &byte, 1), 0);
  expect_cases({CASE(write(opened, &byte, 1), EIO), CASE(access(name.c_str(), F_OK), ENOENT)});
}

TEST_F(Pty, MasterReadsWhatIsLeftAndThenFails) {
  write_all(slave, "last");
  close(slave);
  EXPECT_EQ(receive(master, 4), "last");
  pollfd state{master, POLLIN, 0};
  EXPECT_EQ(poll(&state, 1, 0), 1);
  EXPECT_EQ(state.revents, POLLHUP);
  char byte = 0;
  EXPECT_ERRNO(read(master, &byte, 1), EIO);
}

TEST_F(Pty, SessionLeaderTakesIt) {
  in_child([&] {
    EXPECT_OK(setsid());
    expect_cases({
        CASE(open("/dev/tty", O_RDWR), ENXIO),
        CASE(tcgetpgrp(slave), ENOTTY),
        CASE(open(ttyname(slave), O_RDWR), 0),
        CASE(tcsetpgrp(slave, getppid()), EPERM),
    });
    EXPECT_EQ(tcgetpgrp(slave), getpid());
    EXPECT_EQ(tcgetsid(master), getpid());
    write_all(open("/dev/tty", O_WRONLY), "mine");
  });
  EXPECT_EQ(receive(master, 4), "mine");
}

TEST_F(Pty, KeysAndHangUpSignalTheForeground) {
  const winsize size{24, 80, 0, 0};
  const pid_t leader = start_child([&] {
    close(master);
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_BLOCK, &signals, nullptr);
    lead_session();
    for (const int expected : {SIGINT, SIGTSTP, SIGWINCH, SIGHUP}) {
      write_all(slave, "?");
      EXPECT_EQ(sigwaitinfo(&signals, nullptr), expected);
    }
  });
  configure([](termios& settings) { settings.c_lflag = (settings.c_lflag & ~ECHO) | NOFLSH; });
  const std::function<void()> actions[] = {
      [&] { write_all(master, "\003"); },
      [&] { write_all(master, "\032"); },
      [&] { ioctl(master, TIOCSWINSZ, &size); },
      [&] { close(master); },
  };
  for (const auto& action : actions) {
    EXPECT_EQ(receive(master, 1), "?");
    action();
  }
  EXPECT_EQ(await_child(leader), 0);
}

TEST_F(Pty, BackgroundReaderStopsUntilItIsInFront) {
  in_child([&] {
    lead_session();
    const pid_t job = start_child([&] {
      signal(SIGTTIN, SIG_DFL);
      EXPECT_OK(setpgid(0, 0));
      EXPECT_EQ(read_some(slave), "go\n");
    });
    EXPECT_EQ(WSTOPSIG(await_child(job, WUNTRACED)), SIGTTIN);
    write_all(master, "go\n");
    EXPECT_OK(tcsetpgrp(slave, job));
    EXPECT_OK(kill(job, SIGCONT));
    EXPECT_EQ(await_child(job), 0);
  });
}

}  // namespace
