"""A mistake gets one clear line and the documented status."""

import struct
from pathlib import Path

from harness import ENVIRONMENT, NornTest

TRUE = Path("/usr/bin/true").read_bytes()


def patched(changes):
    """A copy of a working program with bytes replaced at some offsets."""
    program = bytearray(TRUE)
    for offset, replacement in changes.items():
        program[offset:offset + len(replacement)] = replacement
    return bytes(program)


class BadProgram(NornTest):
    def assert_not_started(self, command, status, fragment):
        self.assert_refused(["exec", "--", command], status, fragment)
        result = self.norn("test", "--out", "run", "--", command, status=2)
        self.assertIn(fragment, result.stderr.splitlines()[-1])
        self.assertFalse((self.folder / "run").exists())

    def test_missing(self):
        self.assert_not_started("no-such-program", 127, "no-such-program: command not found")
        self.assert_not_started("./absent", 127, "./absent was not found")
        self.write("here", TRUE, 0o755)
        self.assert_not_started("here", 127, "did you mean ./here")

    def test_not_executable(self):
        self.write("plain", TRUE)
        self.assert_not_started("./plain", 126, "is not executable")
        self.assert_not_started("/usr", 126, "is a directory")

    def test_wrong_contents(self):
        elf_class, machine = 4, 18
        cases = [
            (TRUE[:30], 126, "is truncated"),
            (TRUE[:200], 126, "is truncated"),
            (TRUE[:len(TRUE) // 2], 126, "is truncated"),
            (patched({elf_class: b"\1", machine: struct.pack("<H", 3)}), 126, "32-bit"),
            (patched({machine: struct.pack("<H", 183)}), 126, "another architecture (AArch64)"),
            (b"MZ" + bytes(100), 126, "Windows program"),
            (TRUE.replace(b"/lib64/ld-", b"/lib65/ld-"), 127, "needs the interpreter /lib65/"),
            (b"#!/no/such/shell\n", 127, "/no/such/shell, which was not found"),
            (b"#!/bin/sh\r\ntrue\r\n", 127, "CRLF"),
        ]
        for content, status, fragment in cases:
            with self.subTest(fragment, size=len(content)):
                self.write("program", content, 0o755)
                self.assert_not_started("./program", status, fragment)


class BadCall(NornTest):
    def test_options_of_both_exec_and_test(self):
        cases = [
            (["--bogus"], "no option --bogus"),
            (["--seed", "-1"], "--seed"),
            (["--seed", 1 << 64], "--seed"),
            (["--cpus", 0], "from 1 to 64"),
            (["--cpus", 65], "from 1 to 64"),
            (["--memory", "lots"], "a size"),
            (["--memory", "10"], "from 1M"),
            (["--until", 10], "ms, s, m or h"),
            (["--until", "0s"], "above zero"),
            (["--until"], "--until"),
            (["-e", "=x"], "NAME=VALUE"),
            (["--faults", "wild"], "legacy"),
            (["--faults", "legacy,+gremlins"], "no fault 'gremlins'"),
            (["--recover", "true"], "--recover is not available"),
            (["--export=/a=b"], "--export is not available"),
            (["stray"], "unexpected 'stray'"),
        ]
        for options, fragment in cases:
            for command, status in [("exec", 125), ("test", 2)]:
                with self.subTest(command=command, options=options):
                    self.assert_refused([command, *options, "--", "true"], status, fragment)
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_other_calls(self):
        self.write("file", "")
        cases = [
            ([], 2, "name a command"),
            (["frobnicate"], 2, "no command 'frobnicate'"),
            (["explain", "x.norn"], 2, "not available"),
            (["exec"], 125, "needs a command"),
            (["exec", "--"], 125, "needs a command"),
            (["exec", "true"], 125, "-- true"),
            (["exec", "--stats", "absent/stats.json", "--", "true"], 125, "cannot write"),
            (["exec", "--save", ".", "--", "true"], 125, "Is a directory"),
            (["test", "."], 2, "Compose"),
            (["test", "--workers", 0, "--", "true"], 2, "--workers"),
            (["test", "--timelines", "many", "--", "true"], 2, "--timelines"),
            (["test", "--duration", "1d", "--", "true"], 2, "--duration"),
            (["test", "--ignore-property", "(", "--", "true"], 2, "--ignore-property"),
            (["test", "--junit", "absent/junit.xml", "--", "true"], 2, "cannot write"),
            (["test", "--out", ".", "--", "true"], 2, "not empty"),
            (["test", "--out", "file", "--", "true"], 2, "Not a directory"),
            (["test", "--resume", "."], 2, "no run to resume"),
            (["replay"], 2, "one file"),
            (["replay", "a.norn", "b.norn"], 2, "one file"),
        ]
        for words, status, fragment in cases:
            with self.subTest(words=words):
                self.assert_refused(words, status, fragment)

    def test_a_directory_that_guests_cannot_see(self):
        (self.folder / ".norn").mkdir()
        self.assert_refused(["exec", "--", "true"], 125, "cannot see", cwd=self.folder / ".norn")

    def test_a_host_without_x86_64_v3(self):
        old_host = ENVIRONMENT | {"GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2"}
        self.assert_refused(["exec", "--", "true"], 125, "x86-64-v3", env=old_host)
        self.assert_refused(["test", "--", "true"], 2, "lacks AVX2", env=old_host)

    def test_help_and_version(self):
        self.assertRegex(self.norn("--version").stdout, r"\Anorn \d+\.\d+\.\d+")
        self.assertIn("norn replay", self.norn("--help").stdout)
        for command, option in [("exec", "--save"), ("test", "--duration"), ("replay", "--stats")]:
            self.assertIn(option, self.norn(command, "--help").stdout)
