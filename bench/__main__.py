"""Measures norn beside native runs, on one core, and prints each figure with its target."""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from . import compute, search, software, system
from .measure import Bench, BenchError

GROUPS: dict[str, Callable[[Bench], None]] = {
    "compute": compute.run,
    "startup": system.startup,
    "processes": system.processes,
    "redis": system.redis,
    "stacks": software.stacks,
    "restore": system.restore,
    "race": search.race,
    "memory": search.memory,
}

# It takes ten minutes.
ONLY_IF_NAMED = ["memory"]


def processor_name() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next(line.partition(":")[2].strip() for line in lines if line.startswith("model name"))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP",
                        help=f"any of {', '.join(GROUPS)} (default: all but memory)")
    parser.add_argument("--only", metavar="RE", default="",
                        help="of the compute programs and stacks, those whose name matches")
    parser.add_argument("--rounds", type=int, default=3, help="runs behind each median (3)")
    parser.add_argument("--core", type=int, choices=sorted(os.sched_getaffinity(0)),
                        default=max(os.sched_getaffinity(0)), help="the core to run on (the last)")
    parser.add_argument("--cpu-time", action="store_true",
                        help="compare CPU time, not wall time: steadier on a busy machine")
    arguments = parser.parse_args()
    for group in arguments.groups:
        if group not in GROUPS:
            parser.error(f"there is no group '{group}'")
    if arguments.rounds < 1:
        parser.error("--rounds needs at least 1")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    os.sched_setaffinity(0, {arguments.core})
    print(f"{processor_name()}, Linux {os.uname().release}, core {arguments.core}; "
          f"median {'CPU' if arguments.cpu_time else 'wall'} time of {arguments.rounds} rounds\n")
    status = 0
    with tempfile.TemporaryDirectory(prefix="norn-bench-") as folder:
        bench = Bench(Path(folder), arguments.rounds, arguments.only, arguments.cpu_time)
        bench.row("", "native", "norn", "ratio", "target")
        for group in arguments.groups or [name for name in GROUPS if name not in ONLY_IF_NAMED]:
            try:
                GROUPS[group](bench)
            except BenchError as error:
                print(f"{group}: {error}", file=sys.stderr)
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
