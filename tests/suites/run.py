"""Runs outside test suites under norn, and counts the cases that pass.

Whatever does not pass under norn is run natively, with loopback as its only network. It counts as
norn's failure if it passes there, and is left out otherwise. Logs go to build/suites/.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from suites import ENVIRONMENT, SUITES

BUILD = Path(__file__).resolve().parents[2] / "build"
ISOLATED = ["unshare", "--net", "--pid", "--kill-child", "--mount-proc",
            *([] if os.geteuid() == 0 else ["--map-current-user", "--keep-caps"])]


def run(command, log, seconds):
    limited = ["timeout", "--signal=KILL", str(seconds), *map(str, command)]
    result = subprocess.run(limited, env=ENVIRONMENT, cwd="/", stdin=subprocess.DEVNULL,
                            capture_output=True, text=True, errors="replace")
    log.write_text(f"{result.stdout}\n{result.stderr}\nexit status {result.returncode}\n")
    return result.returncode, result.stdout


def judge(suite, folder, seconds, unit):
    """Returns how many cases pass under norn, and the names of those that pass only natively."""
    stem = folder / unit.replace("/", "_")
    suite.prepare(unit, folder)
    command = [BUILD / "bin/norn", "exec", "--", "sh", "-c", suite.script(unit, folder, [])]
    status, output = run(command, Path(f"{stem}.norn.log"), seconds)
    verdicts = suite.read(unit, status, output)
    others = [case for case, verdict in verdicts.items() if verdict != "pass"]
    failed = []
    if status != 0 or others or not verdicts:
        # After a failure some cases may never have started, so then all are run.
        script = suite.script(unit, folder, others if status == 0 else [])
        command = [*ISOLATED, "sh", "-c", f"{suite.NATIVE_SETUP} || exit; {script}"]
        native = suite.read(unit, *run(command, Path(f"{stem}.native.log"), seconds))
        failed = [case for case, verdict in native.items()
                  if verdict == "pass" and verdicts.get(case) != "pass"]
    result = {"passed": len(verdicts) - len(others), "failed": failed}
    Path(f"{stem}.json").write_text(json.dumps(result))
    if failed:
        print(f"{unit}: {len(failed)} pass only natively: {' '.join(failed[:8])}", flush=True)
    return result


def main():
    parser = argparse.ArgumentParser(prog="scripts/suites", description=__doc__)
    parser.add_argument("suites", nargs="+", choices=SUITES)
    parser.add_argument("--only", metavar="RE", default="", help="the units whose name matches")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--seconds", type=int, default=600, help="the limit for one unit (600)")
    arguments = parser.parse_args()
    all_passed = True
    for name in arguments.suites:
        suite = SUITES[name]
        folder = BUILD / "suites" / name
        folder.mkdir(parents=True, exist_ok=True)
        units = [unit for unit in suite.units() if re.search(arguments.only, unit)]
        with ThreadPoolExecutor(arguments.jobs) as pool:
            results = list(pool.map(partial(judge, suite, folder, arguments.seconds), units))
        passed = sum(result["passed"] for result in results)
        total = passed + sum(len(result["failed"]) for result in results)
        print(f"{name}: {passed} of {total} cases pass ({passed / max(total, 1):.2%})")
        all_passed &= passed == total
    return 0 if all_passed else 1


if __name__ == "__main__":
    sys.exit(main())
