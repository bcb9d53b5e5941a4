"""A timeline depends on its setup and seed, and on nothing about the host."""

import itertools
import os
import resource

from harness import ENVIRONMENT, EXAMPLES, NornTest

ENTROPY = EXAMPLES / "entropy"


def host_condition(core, stack_bytes):
    def apply():
        os.sched_setaffinity(0, {core})
        _, hard = resource.getrlimit(resource.RLIMIT_STACK)
        resource.setrlimit(resource.RLIMIT_STACK, (stack_bytes or hard, hard))
    return apply


class Determinism(NornTest):
    def observe(self, *words, **options):
        result, stats = self.exec_with_stats(*words, **options)
        self.assertEqual(stats["unsupported"], [])
        return result.stdout, stats["digest"], stats["instructions"]

    def test_the_entropy_printer_varies_natively(self):
        self.assertNotEqual(self.run_program(ENTROPY).stdout, self.run_program(ENTROPY).stdout)

    def test_a_hundred_runs_agree_whatever_the_host_does(self):
        expected = self.observe("--", ENTROPY)
        self.start("sh", "-c", "while :; do :; done")
        cores = sorted(os.sched_getaffinity(0))
        conditions = itertools.product(
            [cores[0], cores[-1]],
            [1 << 20, 8 << 20, None],
            [{}, {"PADDING": "x" * 5000, "TZ": "Asia/Tokyo", "MALLOC_PERTURB_": "165"}],
            [[], ["--coverage"], ["--strace"], ["--check-snapshots", 3]])
        for core, stack, variables, options in itertools.islice(itertools.cycle(conditions), 100):
            observed = self.observe(*options, "--", ENTROPY, env=ENVIRONMENT | variables,
                                    preexec_fn=host_condition(core, stack))
            self.assertEqual(observed, expected, (core, stack, list(variables), options))

    def test_another_seed_gives_other_bytes(self):
        outputs, digests, _ = zip(*(self.observe("--seed", seed, "--", ENTROPY)
                                    for seed in range(5)))
        self.assertEqual((len(set(outputs)), len(set(digests))), (5, 5))

    def test_evicting_snapshots_changes_nothing(self):
        result = self.norn("exec", "--check-snapshots", 1300, "--", EXAMPLES / "race")
        self.assertEqual(result.stdout, self.norn("exec", "--", EXAMPLES / "race").stdout)

    def test_every_example_is_the_same_cold_and_from_snapshots(self):
        examples = sorted(EXAMPLES.iterdir())
        self.assertIn(ENTROPY, examples)
        for example, faults in itertools.product(examples, ["none", "legacy"]):
            with self.subTest(example=example.name, faults=faults):
                cold, cold_stats = self.exec_with_stats("--faults", faults, "--", example,
                                                        status=None)
                self.assertNotEqual(cold.returncode, 125, cold.stderr)
                checked, stats = self.exec_with_stats("--faults", faults, "--check-snapshots", 30,
                                                      "--", example, status=cold.returncode)
                self.assertEqual((checked.stdout, stats["digest"]),
                                 (cold.stdout, cold_stats["digest"]))

    def test_norns_own_outputs_do_not_change_the_next_run(self):
        command = ["--save", "saved.norn", "--", "ls", "-lA"]
        self.assertEqual(self.observe(*command), self.observe(*command))

    def test_the_pace_of_standard_input_does_not_matter(self):
        slow = self.start("sh", "-c", "printf 'one\\ntw'; sleep 0.3; printf 'o\\nthree'")
        self.assertEqual(self.observe("--", "cat", stdin=slow.stdout),
                         self.observe("--", "cat", input="one\ntwo\nthree"))
