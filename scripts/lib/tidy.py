"""Runs clang-tidy on every core, over those of the given files that the build compiles.

A file that has passed is skipped until it, one of its headers or the configuration changes.
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BUILD = Path("build")
PASSED = BUILD / "tidy-passed"

# Debian's default, 14, cannot parse libstdc++'s ranges. Compiler warnings are left to g++.
TIDY = ["clang-tidy-16", "--quiet", "-p", str(BUILD), "--extra-arg=-w"]


def fingerprint(source: str, command: str) -> str:
    compiler = shlex.split(command)
    del compiler[compiler.index("-o"):compiler.index("-o") + 2]
    rule = subprocess.run([*compiler, "-MM"], cwd=BUILD, capture_output=True, text=True).stdout
    headers = shlex.split(rule.replace("\\\n", " "))[1:]
    digest = hashlib.sha256(command.encode())
    for path in [Path(".clang-tidy"), Path(source), *(BUILD / header for header in headers)]:
        digest.update(path.read_bytes())
    return digest.hexdigest()


def check(source: str, command: str) -> bool:
    mark = PASSED / fingerprint(source, command)
    if mark.exists():
        return True
    result = subprocess.run([*TIDY, source], capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout or result.stderr, end="", flush=True)
        return False
    mark.touch()
    return True


def main() -> int:
    wanted = {os.path.realpath(name) for name in sys.argv[1:]}
    database = json.loads((BUILD / "compile_commands.json").read_text())
    commands = {entry["file"]: entry["command"] for entry in database
                if os.path.realpath(entry["file"]) in wanted}
    PASSED.mkdir(exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(check, commands.keys(), commands.values()))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
