"""`norn test` finds the bugs of the examples, and only those."""

from harness import CRASHES, EXAMPLES, FINISH, NornTest, failing, property_named

# Far more than any of these searches needs. With one worker and a seed, they are repeatable.
TIMELINES_MAX = 20_000


class Search(NornTest):
    def find(self, example, *options, out="run"):
        _, results = self.search("--stop-on-failure", "--timelines", TIMELINES_MAX, *options,
                                 "--", EXAMPLES / example, status=1, out=out)
        self.assertFalse(results["fails_without_faults"])
        return results

    def test_the_race_fails_a_hundred_times_and_every_saved_failure_replays(self):
        result, results = self.search("--timelines", 5000, "--", EXAMPLES / "race", status=1)
        self.assertEqual(failing(results), [CRASHES])
        crashes = property_named(results, CRASHES)
        self.assertGreaterEqual(crashes["counterexample_count"], 100)
        self.assertEqual(crashes["example_count"] + crashes["counterexample_count"], 5000)
        self.assertGreaterEqual(len(crashes["counterexamples"]), 3)
        for failure in crashes["counterexamples"]:
            self.assertEqual(failure["details"]["signal"], "SIGABRT")
            self.assertEqual(failure["details"]["process"], "race")
            self.assertIn(f"norn replay run/{failure['replay']}", result.stdout)
            for _ in range(20):
                replay = self.norn("replay", f"run/{failure['replay']}", status=1)
                self.assertIn("counter != kThreads", replay.stderr)
                self.assertIn(failure["digest"], replay.stderr)

    def test_each_of_ten_seeds_finds_the_race(self):
        for seed in range(10):
            with self.subTest(seed=seed):
                results = self.find("race", "--seed", seed, out=f"run{seed}")
                self.assertEqual(failing(results), [CRASHES])

    def test_with_a_mutex_nothing_fails(self):
        _, results = self.search("--timelines", 5000, "--workers", 2, "--",
                                 EXAMPLES / "race_fixed", status=0)
        self.assertEqual((failing(results), results["timelines"]), ([], 5000))

    def test_a_single_instruction_loses_an_update(self):
        self.assertEqual(failing(self.find("lost_update")), [CRASHES])

    def test_a_deadlock_comes_with_each_threads_stack(self):
        results = self.find("deadlock")
        self.assertEqual(failing(results), [FINISH])
        [failure] = property_named(results, FINISH)["counterexamples"]
        self.assertEqual(failure["details"]["reason"], "deadlock")
        stacks = ["\n".join(thread["stack"]) for thread in failure["details"]["threads"]]
        self.assertEqual(sorted("transfer" in stack for stack in stacks), [False, True, True])
        replay = self.norn("replay", "--check-snapshots", 10, f"run/{failure['replay']}", status=1)
        self.assertIn("deadlock", replay.stderr)

    def test_a_search_on_one_worker_is_repeatable(self):
        def observe(out):
            _, results = self.search("--timelines", 1500, "--", EXAMPLES / "lost_update",
                                     status=1, out=out)
            del results["wall_seconds"]
            for entry in results["properties"]:
                del entry["first_failure_wall_seconds"]
            return results

        self.assertEqual(observe("first"), observe("second"))
