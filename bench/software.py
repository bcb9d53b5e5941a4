"""Runtimes and servers, each beside its native run on the same core."""

import re

from .measure import Bench, verdict
from .stacks import STACKS

RATIO_TARGET = 2
JIT_STARTUP_TARGET = 3
JITS = ["java", "node"]


def stacks(bench: Bench) -> None:
    # The simulated machine has one processor, as the native run has.
    options = ["--cpus", "1", "--coverage"]
    for stack in STACKS:
        if not re.search(bench.only, stack.name):
            continue
        stack.prepare(bench.folder)
        runs = [(stack.name, stack.full_size, RATIO_TARGET)]
        if stack.name in JITS:
            runs.append((f"{stack.name}, starting up", 1, JIT_STARTUP_TARGET))
        for name, size, target in runs:
            comparison = bench.compare(stack.command(size), options)
            bench.show(f"stacks: {name}", comparison,
                       verdict(f"within {target}x", comparison.ratio <= target))
