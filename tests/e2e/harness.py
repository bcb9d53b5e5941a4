"""Runs norn as a user does, each test in a folder of its own."""

import json
import os
import shutil
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

BUILD = Path(os.environ.get("NORN_BUILD", Path(__file__).parents[2] / "build")).resolve()
NORN = BUILD / "bin/norn"
EXAMPLES = BUILD / "examples"
GUEST = BUILD / "tests/e2e_guest"

ENVIRONMENT = {"PATH": "/usr/bin:/bin:/usr/sbin", "HOME": "/", "LANG": "C.UTF-8"}

# Only a guard against hangs: no test depends on how fast norn is.
TIMEOUT_SECONDS = 240

CRASHES = "No unexpected crashes"
FINISH = "Commands finish"
ZERO_EXIT = "Commands finish with zero exit code"


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("the condition never came true")
        time.sleep(0.02)


def property_named(results, name):
    return next(entry for entry in results["properties"] if entry["name"] == name)


def failing(results):
    return [entry["name"] for entry in results["properties"] if entry["status"] == "Failing"]


class NornTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp(prefix="norn-test-")).resolve()
        self.addCleanup(shutil.rmtree, self.folder)

    def write(self, name, content, mode=0o644):
        path = self.folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        path.chmod(mode)
        return path

    def read_json(self, name):
        return json.loads((self.folder / name).read_text())

    def run_program(self, *words, status=0, **options):
        """Runs a program to its end, and checks its exit status unless `status` is None."""
        defaults = {"cwd": self.folder, "env": ENVIRONMENT, "timeout": TIMEOUT_SECONDS}
        if "input" not in options:
            defaults["stdin"] = subprocess.DEVNULL
        result = subprocess.run([str(word) for word in words], capture_output=True, text=True,
                                errors="backslashreplace", **(defaults | options))
        if status is not None:
            self.assertEqual(result.returncode, status, result.stdout[-2000:] + result.stderr)
        return result

    def norn(self, *words, **options):
        return self.run_program(NORN, *words, **options)

    def start(self, *words, **options):
        """Starts a program, which is killed at the end of the test."""
        defaults = {"cwd": self.folder, "env": ENVIRONMENT, "stdin": subprocess.DEVNULL,
                    "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        process = self.enterContext(
            subprocess.Popen([str(word) for word in words], **(defaults | options)))
        self.addCleanup(process.kill)
        return process

    def exec_with_stats(self, *words, **options):
        """Returns the finished `norn exec` and its statistics."""
        result = self.norn("exec", "--stats", "stats.json", *words, **options)
        return result, self.read_json("stats.json")

    def search(self, *words, status, out="run"):
        """Returns the finished `norn test` and its results. `words` can override the options."""
        result = self.norn("test", "--seed", 1, "--workers", 1, "--out", out, *words, status=status)
        return result, self.read_json(f"{out}/results.json")

    def assert_refused(self, words, status, fragment, **options):
        """Checks that norn ends with `status` after one line that holds `fragment`."""
        result = self.norn(*words, status=status, **options)
        self.assertEqual(result.stdout, "")
        self.assertRegex(result.stderr, r"\Anorn: [^\n]+\n\Z")
        self.assertIn(fragment, result.stderr)
