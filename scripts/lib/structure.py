"""Checks that the given C++ files are short, and that layers depend one way only."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# The folders of src/. Each may include only itself and those before it.
LAYERS = [
    "base", "timeline", "translator", "machine", "kernel", "setup", "world", "runner", "results",
    "search", "debug", "server", "cli",
]

# A file that is longer has more than one job.
LINES_MAX = 700


def layer_problems(path: Path, lines: list[str]) -> Iterator[str]:
    layer = path.parts[1]
    if layer not in LAYERS:
        yield f"{path}: {layer} is not a layer"
        return
    allowed = LAYERS[:LAYERS.index(layer) + 1]
    for number, line in enumerate(lines, start=1):
        include = re.match(r'\s*#\s*include\s*["<]([^/">]+)/', line)
        if include and include[1] in [*LAYERS, ".."] and include[1] not in allowed:
            yield f"{path}:{number}: the layer {layer} may not depend on {include[1]}"


def problems(path: Path) -> Iterator[str]:
    lines = path.read_text().splitlines()
    if len(lines) > LINES_MAX:
        yield f"{path}: {len(lines)} lines, and the limit is {LINES_MAX}"
    if path.parts[0] == "src":
        yield from layer_problems(path, lines)


def main() -> int:
    found = [problem for name in sys.argv[1:] for problem in problems(Path(name))]
    for problem in found:
        print(problem, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
