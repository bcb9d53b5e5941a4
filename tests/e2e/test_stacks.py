"""Each runtime and server gives its native output, repeats exactly, and needs nothing unsupported.

With NORN_SEARCH_TIME set, such as to 1m, each is also searched for that long.
"""

import os
import sys
from pathlib import Path

from harness import NornTest

sys.path.append(str(Path(__file__).parents[2]))
from bench.stacks import STACKS, sanitized  # noqa: E402


class Stacks(NornTest):
    def check(self, stack):
        stack.prepare(self.folder)
        command = stack.command(size=1)
        native = self.run_program(*command)
        result, stats = self.exec_with_stats("--check-snapshots", 2, "--", *command)
        self.assertNotEqual(native.stdout, "")
        self.assertEqual((result.stdout, result.stderr), (native.stdout, native.stderr))
        self.assertEqual(stats["unsupported"], [])

        time = os.environ.get("NORN_SEARCH_TIME")
        budget = ["--duration", time] if time else ["--duration", "10m", "--timelines", 4]
        _, results = self.search(*budget, "--", *command, status=0)
        self.assertEqual(results["unsupported"], [])

    def test_sanitizers_report_mistakes(self):
        cases = [("address", "leak", "LeakSanitizer: detected memory leaks"),
                 ("thread", "race", "ThreadSanitizer: data race"),
                 ("undefined", "overflow", "signed integer overflow")]
        for compiler in ["gcc", "clang-14"]:
            for sanitizer, mistake, report in cases:
                with self.subTest(compiler=compiler, sanitizer=sanitizer):
                    sanitized(compiler, sanitizer).prepare(self.folder)
                    result, stats = self.exec_with_stats("-e", "SIZE=1", "--", "./program",
                                                         mistake, status=None)
                    self.assertIn(report, result.stderr)
                    self.assertEqual(stats["unsupported"], [])


for each in STACKS:
    setattr(Stacks, f"test_{each.name.replace('-', '_')}",
            lambda self, stack=each: self.check(stack))
