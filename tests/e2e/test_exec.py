"""`norn exec` behaves like the command that it runs."""

import os
import subprocess

from harness import ENVIRONMENT, EXAMPLES, GUEST, NORN, NornTest


class Exec(NornTest):
    def test_passes_streams_and_status_through(self):
        result = self.norn("exec", "--", "sh", "-c", "tr a-z A-Z; echo problem >&2; exit 7",
                           input="one\ntwo", status=7)
        self.assertEqual((result.stdout, result.stderr), ("ONE\nTWO", "problem\n"))

    def test_reports_a_signal_as_a_shell_does(self):
        self.norn("exec", "--", GUEST, "crash", status=128 + 11)
        self.norn("exec", "--", "sh", "-c", "kill -TERM $$", status=128 + 15)

    def test_reads_a_file_on_standard_input(self):
        with open(self.write("input", "x" * 300_000)) as file:
            self.assertEqual(self.norn("exec", "--", "wc", "-c", stdin=file).stdout, "300000\n")

    def test_closed_standard_input_is_empty(self):
        result = self.run_program("sh", "-c", f"exec {NORN} exec -- wc -c <&-")
        self.assertEqual(result.stdout, "0\n")

    def test_answers_each_line_before_the_next_arrives(self):
        process = self.start(NORN, "exec", "--", "cat", stdin=subprocess.PIPE)
        for line in ["ping\n", "pong\n"]:
            process.stdin.write(line)
            process.stdin.flush()
            self.assertEqual(process.stdout.readline(), line)
        process.stdin.close()
        self.assertEqual(process.wait(), 0)

    def test_a_closed_reader_ends_an_endless_writer(self):
        process = self.start(NORN, "exec", "--", "yes")
        self.assertEqual(process.stdout.readline(), "y\n")
        process.stdout.close()
        self.assertEqual(process.wait(), 128 + 13)

    def test_gives_only_the_variables_named(self):
        host = ENVIRONMENT | {"SECRET": "1", "WANTED": "a b"}
        result = self.norn("exec", "-e", "WANTED", "-e", "SET=x=y", "-e", "ABSENT", "--", "env",
                           env=host)
        self.assertEqual(dict(line.split("=", 1) for line in result.stdout.splitlines()),
                         ENVIRONMENT | {"WANTED": "a b", "SET": "x=y"})

    def test_the_container_resolves_its_own_name_and_no_other(self):
        script = "hostname; hostname -i; getent hosts other.invalid || echo unknown"
        self.assertEqual(self.norn("exec", "--", "sh", "-c", script).stdout,
                         "main\n127.0.1.1\nunknown\n")

    def test_guests_see_the_cpus_and_memory_asked_for(self):
        script = "nproc; grep MemTotal /proc/meminfo"
        for options, cpus, kibibytes in [([], "4", 10 << 20),
                                         (["--cpus", 64, "--memory", "512M"], "64", 512 << 10)]:
            result = self.norn("exec", *options, "--", "sh", "-c", script)
            self.assertEqual(result.stdout.split(), [cpus, "MemTotal:", str(kibibytes), "kB"])

    def test_sleeping_takes_only_virtual_time(self):
        _, stats = self.exec_with_stats("--", "sleep", 86400)
        self.assertAlmostEqual(stats["virtual_seconds"], 86400, delta=1)

    def test_stats_have_the_documented_fields(self):
        _, stats = self.exec_with_stats("--coverage", "--", "true")
        self.assertRegex(stats["digest"], r"\A[0-9a-f]{16}\Z")
        self.assertEqual(stats["unsupported"], [])
        for name in ["instructions", "syscalls", "virtual_seconds", "wall_seconds",
                     "edges_covered"]:
            self.assertGreater(stats[name], 0, name)

    def test_strace_lists_calls_on_standard_error(self):
        result = self.norn("exec", "--strace", "--", "echo", "hello")
        self.assertEqual(result.stdout, "hello\n")
        self.assertIn("write(", result.stderr)

    def test_names_unsupported_calls(self):
        result, stats = self.exec_with_stats("--", GUEST, "unsupported", status=1)
        [call] = stats["unsupported"]
        self.assertEqual(call["count"], 1)
        self.assertEqual(result.stderr, f"norn: unsupported calls: {call['what']}\n")

    def test_a_deadlock_is_named_with_its_stack(self):
        result = self.norn("exec", "--", GUEST, "pause", status=124)
        self.assertIn("deadlock", result.stderr)
        self.assertRegex(result.stderr, r"at .*libc")

    def test_thread_pause_changes_the_schedule(self):
        orders = set()
        for faults in ["none", "legacy"]:
            output = self.norn("exec", "--faults", faults, "--", EXAMPLES / "entropy").stdout
            orders |= {line for line in output.splitlines() if line.startswith("thread order")}
        self.assertEqual(len(orders), 2)

    def test_special_files_and_norns_own_are_hidden(self):
        self.write("plain", "")
        self.write("stats.json", "")
        os.mkfifo(self.folder / "fifo")
        (self.folder / ".norn").mkdir()
        result, _ = self.exec_with_stats("--", "ls", "-A")
        self.assertEqual(result.stdout, "plain\n")
