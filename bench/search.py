"""How fast one worker finds the 64-thread race, and how much memory a long search holds."""

import json
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

from .measure import BUILD, NORN, Bench, BenchError, duration, verdict

RACE = str(BUILD / "examples/race")

FAILURES = 100
FAILURES_TARGET_SECONDS = 15
FIRST_FAILURE_TARGET_SECONDS = 3
SEEDS = 10
NATIVE_RUNS = 1000

MEMORY_SEARCH_MINUTES = 10
MEMORY_TARGET_MIB = 1536


class Search:
    """`norn test` on one worker, in the background."""

    def __init__(self, bench: Bench, *options: str) -> None:
        self.out = Path(tempfile.mkdtemp(dir=bench.folder))
        self.began = time.perf_counter()
        self.process = bench.start(
            [NORN, "test", "--workers", "1", "--out", str(self.out), *options, "--", RACE])

    def running(self) -> bool:
        return self.process.poll() is None

    def results(self) -> Any:
        return json.loads((self.out / "results.json").read_text())

    def failures(self) -> int:
        if not (self.out / "results.json").exists():
            return 0
        return sum(entry["counterexample_count"] for entry in self.results()["properties"])

    def finish(self) -> float:
        """Waits for the end, and returns the seconds since the start."""
        _, errors = self.process.communicate()
        if self.process.returncode != 1:
            raise BenchError(f"norn test exited with {self.process.returncode}, not with a "
                             f"failure: {errors.decode(errors='replace')}")
        return time.perf_counter() - self.began


def seconds_to_many_failures(bench: Bench, seed: int) -> float:
    search = Search(bench, "--seed", str(seed), "--duration", "2m")
    while search.running() and search.failures() < FAILURES:
        time.sleep(0.05)
    seconds = time.perf_counter() - search.began
    search.process.terminate()
    search.finish()
    if search.failures() < FAILURES:
        raise BenchError(f"seed {seed} found only {search.failures()} failures")
    return seconds


def show_throughput(bench: Bench) -> None:
    native, simulated = [], []
    for seed in range(bench.rounds):
        began = time.perf_counter()
        bench.time(["sh", "-c", f'for i in $(seq {NATIVE_RUNS}); do "$0"; done', RACE])
        native.append(NATIVE_RUNS / (time.perf_counter() - began))
        search = Search(bench, "--seed", str(seed), "--duration", "3s")
        seconds = search.finish()
        simulated.append(search.results()["timelines"] / seconds)
    runs, timelines = statistics.median(native), statistics.median(simulated)
    bench.row("race: runs or timelines a second", f"{runs:.0f}", f"{timelines:.0f}",
              f"{runs / timelines:.2f}x")


def race(bench: Bench) -> None:
    many = statistics.median(seconds_to_many_failures(bench, seed) for seed in range(bench.rounds))
    bench.row(f"race: {FAILURES} failing timelines", norn=duration(many),
              target=verdict(f"within {FAILURES_TARGET_SECONDS} s", many < FAILURES_TARGET_SECONDS))

    # From norn's start to its exit, so with the cold replay of the failure.
    first = [Search(bench, "--seed", str(seed), "--stop-on-failure").finish()
             for seed in range(SEEDS)]
    bench.row(f"race: first failure, median of {SEEDS} seeds",
              norn=duration(statistics.median(first)))
    bench.row(f"race: first failure, slowest of {SEEDS} seeds", norn=duration(max(first)),
              target=verdict(f"within {FIRST_FAILURE_TARGET_SECONDS} s",
                             max(first) < FIRST_FAILURE_TARGET_SECONDS))
    show_throughput(bench)


def kibibytes_held(pid: int) -> int:
    """The proportional set size of a process and its descendants, which counts shares once."""
    try:
        rollup = Path(f"/proc/{pid}/smaps_rollup").read_text().split()
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        own = int(rollup[rollup.index("Pss:") + 1])
    except (OSError, ValueError):
        return 0  # It has just ended.
    return own + sum(kibibytes_held(int(child)) for child in children)


def memory(bench: Bench) -> None:
    search = Search(bench, "--seed", "0", "--duration", f"{MEMORY_SEARCH_MINUTES}m")
    peak_mib = 0
    while search.running():
        peak_mib = max(peak_mib, kibibytes_held(search.process.pid) // 1024)
        time.sleep(1)
    search.finish()
    bench.row(f"memory: peak of a {MEMORY_SEARCH_MINUTES}-minute search", norn=f"{peak_mib} MiB",
              target=verdict(f"under {MEMORY_TARGET_MIB} MiB", peak_mib < MEMORY_TARGET_MIB))
