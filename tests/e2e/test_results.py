"""What `norn test` reports and leaves behind."""

import os
import signal
import stat
from xml.etree import ElementTree

from harness import (CRASHES, EXAMPLES, FINISH, GUEST, NORN, ZERO_EXIT, NornTest, failing,
                     property_named, wait_until)

# Fails in about one timeline of four.
FLAKY = ["bash", "-c", "exit $((SRANDOM % 4 == 0))"]


class Results(NornTest):
    def test_a_passing_search(self):
        result, results = self.search("--timelines", 37, "--workers", 2, "--", "true", status=0)
        self.assertIn("seed 1", result.stderr)
        expected = {"format": 1, "status": "completed", "seed": 1, "faults": ["thread_pause"],
                    "timelines": 37, "fails_without_faults": False, "unsupported": []}
        self.assertEqual({name: results[name] for name in expected}, expected)
        self.assertEqual(
            [(entry["name"], entry["group"], entry["status"], entry["example_count"])
             for entry in results["properties"]],
            [(CRASHES, "Correctness", "Passing", 37), (FINISH, "Test templates", "Passing", 37),
             (ZERO_EXIT, "Test templates", "Passing", 37)])

    def test_each_kind_of_failure_fails_its_own_property(self):
        cases = [
            ([GUEST, "crash"], CRASHES, {"signal": "SIGSEGV", "process": "e2e_guest"}),
            (["sh", "-c", f"{GUEST} crash; true"], CRASHES, {"signal": "SIGSEGV"}),
            ([GUEST, "pause"], FINISH, {"reason": "deadlock"}),
            (["sleep", "1h"], FINISH, {"reason": "time_limit"}),
            (["sh", "-c", "exit 5"], ZERO_EXIT, {"exit_code": 5}),
            (["sh", "-c", "kill $$"], ZERO_EXIT, {"signal": "SIGTERM"}),
        ]
        for index, (command, name, details) in enumerate(cases):
            with self.subTest(command=command):
                out = f"run{index}"
                result, results = self.search("--timelines", 10, "--", *command, status=1, out=out)
                self.assertEqual(failing(results), [name])
                self.assertTrue(results["fails_without_faults"])
                self.assertIn("even without faults", result.stderr)
                kept = property_named(results, name)["counterexamples"]
                self.assertGreaterEqual(len(kept), 3)
                self.assertLessEqual(details.items(), kept[0]["details"].items())
                replay = self.norn("replay", f"{out}/{kept[0]['replay']}", status=1)
                self.assertIn(f"FAILED: {name}\n", replay.stderr)

    def test_a_common_bug_does_not_hide_a_rare_one(self):
        result, _ = self.search("--timelines", 3000, "--", GUEST, "abort", status=1)
        self.assertEqual((result.stdout.count("common_bug"), result.stdout.count("rare_bug")),
                         (1, 1))
        self.assertRegex(result.stdout, r"rare_bug\(\) \(.*guest\.cpp:\d+\)")

    def test_stop_on_failure_stops_at_the_first(self):
        _, results = self.search("--stop-on-failure", "--", *FLAKY, status=1)
        self.assertEqual(property_named(results, ZERO_EXIT)["counterexample_count"], 1)

    def test_an_ignored_property_leaves_the_status_alone(self):
        _, results = self.search("--timelines", 5, "--ignore-property", "zero exit",
                                 "--stop-on-failure", "--", "false", status=0)
        self.assertEqual(results["timelines"], 5)
        self.assertTrue(property_named(results, ZERO_EXIT)["ignored"])

    def test_a_timeline_cut_off_by_the_budget_fails_nothing(self):
        result, results = self.search("--duration", "300ms", "--", GUEST, "spin", status=4)
        self.assertEqual((results["timelines"], failing(results)), (0, []))
        self.assertIn("inconclusive", result.stdout)

    def test_a_failure_after_an_unsupported_call_is_marked(self):
        result, results = self.search("--timelines", 2, "--", GUEST, "unsupported", status=1)
        [call] = results["unsupported"]
        [marked] = property_named(results, ZERO_EXIT)["counterexamples"][0]["unsupported"]
        self.assertEqual(marked["what"], call["what"])
        self.assertIn("may be norn's fault", result.stdout)
        self.assertIn(call["what"], result.stderr)

    def test_guests_text_cannot_steer_the_terminal_or_break_a_report(self):
        script = r"printf '\033[2J<&\377]]>\n'; exit 1"
        result, results = self.search("--timelines", 1, "--junit", "junit.xml", "--",
                                      "sh", "-c", script, "\x1b\"", status=1)
        shown = r"\x1b[2J<&\xff]]>"
        self.assertIn(shown, result.stdout)
        self.assertNotIn("\x1b", result.stdout + result.stderr)
        self.assertEqual(property_named(results, ZERO_EXIT)["counterexamples"][0]["output"],
                         [shown])
        suite = ElementTree.parse(self.folder / "junit.xml").find("testsuite")
        self.assertEqual((suite.get("tests"), suite.get("failures")), ("3", "1"))
        self.assertIn(shown, suite.find(f"testcase[@name='{ZERO_EXIT}']/failure").text)

    def test_the_default_folder_is_private_and_ignored_by_git(self):
        self.norn("test", "--timelines", 1, "--", "false", status=1)
        self.assertEqual((self.folder / ".norn/.gitignore").read_text(), "*\n")
        [run] = (self.folder / ".norn/runs").iterdir()
        self.assertTrue(list(run.glob("failures/*.norn")) and list(run.glob("inputs/*")))
        for path in [run, *run.rglob("*")]:
            self.assertEqual(stat.S_IMODE(path.stat().st_mode) & 0o077, 0, path)

    def test_a_build_tool_gets_a_hint(self):
        self.write("make", "#!/bin/sh\n", 0o755)
        result, _ = self.search("--timelines", 1, "--", "./make", "check", status=0)
        self.assertIn("build first", result.stderr)

    def test_max_disk_limits_the_copies(self):
        self.write("large", os.urandom(12 << 20))
        result, _ = self.search("--timelines", 1, "--max-disk", "10M", "--", "cksum", "large",
                                status=0)
        self.assertIn(f"no room for a copy of {self.folder}/large", result.stderr)
        used = sum(path.stat().st_size for path in (self.folder / "run").rglob("*"))
        self.assertLess(used, 10 << 20)


class Interruption(NornTest):
    def start_search(self):
        process = self.start(NORN, "test", "--duration", "1h", "--out", "run", "--", *FLAKY,
                             start_new_session=True)
        results = self.folder / "run/results.json"
        wait_until(lambda: results.exists() and failing(self.read_json(results)))
        self.assertEqual(self.read_json(results)["status"], "in_progress")
        return process

    def assert_cancelled_then_resumed(self, number):
        process = self.start_search()
        os.killpg(process.pid, number)  # As a terminal does.
        self.assertEqual(process.wait(), 1)
        before = self.read_json("run/results.json")
        self.assertEqual(before["status"], "cancelled")
        for failure in property_named(before, ZERO_EXIT)["counterexamples"]:
            self.norn("replay", f"run/{failure['replay']}", status=1)

        self.norn("test", "--resume", "run", "--timelines", 50, status=1)
        after = self.read_json("run/results.json")
        self.assertEqual((after["status"], after["seed"], after["timelines"]),
                         ("completed", before["seed"], before["timelines"] + 50))

    def test_sigint(self):
        self.assert_cancelled_then_resumed(signal.SIGINT)

    def test_sigterm(self):
        self.assert_cancelled_then_resumed(signal.SIGTERM)

    def test_a_run_has_one_writer(self):
        self.start_search()
        self.assert_refused(["test", "--resume", "run"], 2, "another norn")

    def test_a_resumed_search_tries_new_timelines(self):
        self.search("--timelines", 1, "--", "sh", "-c", f"{EXAMPLES}/entropy; false", status=1)
        for _ in range(2):
            self.norn("test", "--resume", "run", "--workers", 1, "--timelines", 1, status=1)
        kept = property_named(self.read_json("run/results.json"), ZERO_EXIT)["counterexamples"]
        self.assertEqual(len({failure["digest"] for failure in kept}), 3)

    def test_a_run_is_neither_overwritten_nor_resumed_with_another_setup(self):
        self.search("--timelines", 1, "--", "true", status=0)
        self.assert_refused(["test", "--out", "run", "--", "true"], 2, "--resume")
        self.assert_refused(["test", "--resume", "run", "--", "false"], 2, "another command")
        self.assert_refused(["test", "--resume", "run", "--cpus", 1], 2, "another command")
        self.assertEqual(self.read_json("run/results.json")["status"], "completed")
