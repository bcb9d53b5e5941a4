"""Guests cannot touch the host, and nothing outlives norn. Every target is the test's own."""

import os
import signal
import socket
from collections import namedtuple
from pathlib import Path

from harness import GUEST, NORN, NornTest, wait_until

MET_LIMIT = 42
KILLED = 128 + signal.SIGKILL

Process = namedtuple("Process", "pid parent state")


def live_processes_of_session(session):
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, parent, _, its_session = stat.read_text().rpartition(")")[2].split()[:4]
        except (OSError, ValueError):
            continue
        if int(its_session) == session and state != "Z":
            found.append(Process(int(stat.parent.name), int(parent), state))
    return found


class HostIsUntouched(NornTest):
    def test_files(self):
        for name in ["deleted", "written", "moved", "mapped"]:
            self.write(name, "original")

        def observe():
            return {path.name: (path.read_text(), path.stat().st_mode, path.stat().st_mtime_ns)
                    for path in self.folder.iterdir()}

        before = observe()
        script = """
            rm deleted; echo changed > written; chmod 0 written; mv moved elsewhere; mkdir new
            python3 -c 'import mmap; f = open("mapped", "r+b"); mmap.mmap(f.fileno(), 0)[0] = 79'
            ls; cat mapped"""
        result = self.norn("exec", "--", "sh", "-ec", script)
        self.assertEqual(result.stdout.split(),
                         ["elsewhere", "mapped", "new", "written", "Original"])
        self.assertEqual(observe(), before)

    def test_processes(self):
        bystander = self.start("sleep", 1000)
        self.norn("exec", "--", "sh", "-c", f"kill -KILL {bystander.pid}", status=None)
        bystander.terminate()
        self.assertEqual(bystander.wait(), -signal.SIGTERM)

    def test_sockets(self):
        tcp = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        unix = self.enterContext(
            socket.create_server(str(self.folder / "socket"), family=socket.AF_UNIX))
        script = f"""if True:
            import socket
            for family, address in [(socket.AF_INET, {tcp.getsockname()}),
                                    (socket.AF_UNIX, "socket")]:
                assert socket.socket(family).connect_ex(address) != 0
                socket.create_server(address, family=family)"""
        self.norn("exec", "--", "python3", "-c", script)
        for server in [tcp, unix]:
            server.setblocking(False)
            self.assertRaises(BlockingIOError, server.accept)


class RunawayGuest(NornTest):
    def test_spinning_meets_until(self):
        result = self.norn("exec", "--until", "200ms", "--", GUEST, "spin", status=124)
        self.assertIn("had not finished", result.stderr)

    def test_forking_meets_a_limit(self):
        self.norn("exec", "--", GUEST, "fork", status=MET_LIMIT)

    def test_allocating_meets_the_memory_limit(self):
        result = self.norn("exec", "--memory", "64M", "--until", "2s", "--", GUEST, "allocate",
                           status=None)
        self.assertIn(result.returncode, [MET_LIMIT, KILLED])


class NothingOutlivesNorn(NornTest):
    BUSY = ["sh", "-c", f"sleep 1h & {GUEST} spin & {GUEST} spin"]

    def start_busy(self, command):
        process = self.start(NORN, command, "--", *self.BUSY, start_new_session=True)
        wait_until(lambda: len(live_processes_of_session(process.pid)) >= 5)
        return process

    def test_after_a_signal(self):
        for command in ["exec", "test"]:
            for number in [signal.SIGKILL, signal.SIGTERM, signal.SIGINT]:
                with self.subTest(command=command, signal=number.name):
                    process = self.start_busy(command)
                    process.send_signal(number)
                    self.assertNotEqual(process.wait(), 0)
                    wait_until(lambda: not live_processes_of_session(process.pid))

    def test_suspending_norn_suspends_its_workers(self):
        process = self.start_busy("exec")

        def states():
            return {entry.state for entry in live_processes_of_session(process.pid)}

        process.send_signal(signal.SIGTSTP)
        wait_until(lambda: states() == {"T"})
        process.send_signal(signal.SIGCONT)
        wait_until(lambda: "T" not in states())
        self.assertIsNone(process.poll())

    def test_after_a_command_that_leaves_children(self):
        process = self.start(NORN, "exec", "--", "sh", "-c", "sleep 1h & sleep 1",
                             start_new_session=True)
        self.assertEqual(process.wait(), 0)
        self.assertEqual(live_processes_of_session(process.pid), [])

    def test_a_dead_worker_is_norns_failure(self):
        for command, status in [("exec", 125), ("test", 3)]:
            with self.subTest(command):
                process = self.start_busy(command)
                worker = next(pid for pid, parent, _ in live_processes_of_session(process.pid)
                              if parent == process.pid)
                os.kill(worker, signal.SIGKILL)
                self.assertEqual(process.wait(), status)
                self.assertIn("a worker was killed", process.stderr.read())
                self.assertEqual(live_processes_of_session(process.pid), [])
