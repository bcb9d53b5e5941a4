"""Timing of commands, natively and under norn, and the table that shows it."""

import resource
import shlex
import statistics
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

BUILD = Path(__file__).resolve().parents[1] / "build"
NORN = str(BUILD / "bin/norn")

ENVIRONMENT = {"PATH": "/usr/bin:/bin", "HOME": "/", "LANG": "C.UTF-8"}


class BenchError(Exception):
    """A figure would be meaningless, because a command did not do its work."""


@dataclass(frozen=True)
class Comparison:
    native_seconds: float
    norn_seconds: float

    @property
    def ratio(self) -> float:
        return self.norn_seconds / self.native_seconds


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.1f} ms"


def verdict(target: str, met: bool) -> str:
    return f"{target}: {'met' if met else 'MISSED'}"


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@dataclass(frozen=True)
class Bench:
    folder: Path
    rounds: int
    only: str
    cpu_time: bool

    def start(self, command: Sequence[str]) -> subprocess.Popen[bytes]:
        return subprocess.Popen(command, cwd=self.folder, env=ENVIRONMENT,
                                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                                stderr=subprocess.PIPE)

    def time(self, command: Sequence[str], status: int = 0) -> tuple[float, bytes]:
        """Runs a command, and returns the seconds that it took and its output."""
        clock = children_cpu_seconds if self.cpu_time else time.perf_counter
        began = clock()
        process = self.start(command)
        output, errors = process.communicate()
        seconds = clock() - began
        if process.returncode != status:
            raise BenchError(f"{shlex.join(command)} exited with {process.returncode}: "
                             f"{errors.decode(errors='replace')}")
        return seconds, output

    def compare(self, command: Sequence[str], options: Sequence[str] = (),
                repeats: int = 1) -> Comparison:
        """Alternates native and simulated runs, so that noise falls on both alike."""
        native, simulated = [], []
        for _ in range(self.rounds * repeats):
            native_seconds, expected = self.time(command)
            norn_seconds, output = self.time([NORN, "exec", *options, "--", *command])
            if output != expected:
                raise BenchError(f"{shlex.join(command)} gave other output under norn")
            native.append(native_seconds)
            simulated.append(norn_seconds)
        return Comparison(statistics.median(native), statistics.median(simulated))

    def row(self, name: str, native: str = "", norn: str = "", ratio: str = "",
            target: str = "") -> None:
        print(f"{name:44}{native:>12}{norn:>12}{ratio:>9}   {target}".rstrip(), flush=True)

    def show(self, name: str, comparison: Comparison, target: str = "") -> None:
        self.row(name, duration(comparison.native_seconds), duration(comparison.norn_seconds),
                 f"{comparison.ratio:.2f}x", target)
