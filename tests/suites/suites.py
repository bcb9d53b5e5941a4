"""How to list, run and read each suite. A unit is one program run; it holds any number of cases."""

import os
import re
import shlex
import subprocess
import xml.etree.ElementTree as ElementTree
from pathlib import Path

GO_ROOT = Path("/usr/lib/go-1.19")
ENVIRONMENT = {"PATH": f"{GO_ROOT}/bin:/usr/bin:/bin:/usr/sbin", "HOME": "/tmp", "LANG": "C.UTF-8"}


def output_of(*command, **options):
    return subprocess.run(command, env=ENVIRONMENT, stdout=subprocess.PIPE, text=True, check=True,
                          **options).stdout


class Suite:
    NATIVE_SETUP = "ip link set lo up"

    def prepare(self, unit, folder):
        """Builds what the unit needs."""

    def script(self, unit, folder, only):
        """The shell command that runs the unit's cases, or just those in `only`."""
        raise NotImplementedError

    def read(self, unit, status, output):
        """Maps each case to "pass", "skip" or "fail"."""
        raise NotImplementedError


class CPython(Suite):
    def units(self):
        return output_of("python3", "-m", "test", "--list-tests", cwd="/").split()

    def script(self, unit, folder, only):
        patterns = shlex.join(f"--match={case}" for case in only)
        return (f"cd $(mktemp -d); python3 -m test --junit-xml $PWD/out.xml {patterns} {unit} >&2;"
                " status=$?; cat out.xml; rm -r $PWD; exit $status")

    def read(self, unit, status, output):
        try:
            cases = ElementTree.fromstring(re.sub(r"&#\d+;|[\x00-\x08\x0b-\x1f]", "", output))
        except ElementTree.ParseError:
            return {}
        verdicts = {}
        for case in cases.iter("testcase"):
            marks = {child.tag for child in case}
            verdicts[case.get("name")] = ("fail" if marks & {"error", "failure"} else
                                          "skip" if "skipped" in marks else "pass")
        return verdicts


class Go(Suite):
    def units(self):
        tested = "{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}"
        return output_of("go", "list", "-f", tested, "std", cwd="/").split()

    def program(self, unit, folder):
        return folder / f"{unit.replace('/', '_')}.test"

    def prepare(self, unit, folder):
        if not self.program(unit, folder).exists():
            subprocess.run(["go", "test", "-c", "-vet=off", "-o", self.program(unit, folder), unit],
                           env=ENVIRONMENT, cwd="/", capture_output=True)

    def script(self, unit, folder, only):
        pattern = shlex.quote(f"^({'|'.join(only)})$" if only else "")
        return (f"cd {GO_ROOT}/src/{unit}; GOCACHE=/tmp/go-cache-$(id -u) "
                f"{self.program(unit, folder)} -test.short -test.v -test.run={pattern} 2>&1")

    def read(self, unit, status, output):
        found = re.findall(r"^--- (PASS|SKIP|FAIL): (\S+)", output, re.MULTILINE)
        return {name: verdict.lower() for verdict, name in found}


class StressNg(Suite):
    # So that no stressor can fill the disk or the process table.
    NATIVE_SETUP = ("ip link set lo up && mount -t tmpfs -o size=2g none /tmp"
                    " && prlimit --pid $$ --nproc=2000")
    NOT_IMPLEMENTED_OR_NO_RESOURCE = (3, 4)

    def units(self):
        return output_of("stress-ng", "--stressors").split()

    def script(self, unit, folder, only):
        # Some stressors abuse the machine if they may, so none is root.
        user = "setpriv --reuid nobody --regid nogroup --clear-groups" if os.geteuid() == 0 else ""
        return f"cd /tmp; {user} stress-ng --{unit} 1 --{unit}-ops 200 --timeout 1 --verify 2>&1"

    def read(self, unit, status, output):
        skipped = status in self.NOT_IMPLEMENTED_OR_NO_RESOURCE or "skip" in output
        return {unit: "skip" if skipped else "pass" if status == 0 else "fail"}


SUITES = {"cpython": CPython(), "go": Go(), "stress-ng": StressNg()}
