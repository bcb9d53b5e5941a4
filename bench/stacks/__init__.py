"""The runtimes and servers that norn must run, for the tests and the benchmarks alike.

Each is built and run by a shell command in a copy of this folder. It prints the same text however
it is scheduled. $SIZE scales its work, and $PORT is free on 127.0.0.1 and 127.0.0.2.
"""

import shutil
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path

PATH = "/usr/lib/go-1.19/bin:/usr/bin:/bin:/usr/sbin"
CACHE = Path(__file__).resolve().parents[2] / "build/stacks"

GO = "cd go && go build -o ../program"
CARGO = ("cd tokio && cargo build -q --release --offline"
         " --config 'source.crates-io.replace-with=\"debian\"'"
         " --config 'source.debian.directory=\"/usr/share/cargo/registry\"'"
         " && cp $CARGO_TARGET_DIR/release/program ..")


@dataclass(frozen=True)
class Stack:
    name: str
    build: str = "true"
    run: str = "exec ./program"
    full_size: int = 100  # The size at which it takes about a second.

    def prepare(self, folder: Path) -> None:
        shutil.copytree(Path(__file__).parent, folder, dirs_exist_ok=True)
        folder.chmod(0o755)
        environment = {"PATH": PATH, "HOME": str(CACHE), "CARGO_TARGET_DIR": str(CACHE / "cargo"),
                       "GO111MODULE": "off", "GOPATH": "/usr/share/gocode"}
        subprocess.run(["sh", "-ec", self.build], cwd=folder, env=environment, check=True)

    def command(self, size: int) -> list[str]:
        with socket.create_server(("127.0.0.1", 0)) as server:
            port = server.getsockname()[1]
        return ["env", f"PATH={PATH}", f"SIZE={size}", f"PORT={port}", "sh", "-ec", self.run]


def sanitized(compiler: str, sanitizer: str) -> Stack:
    return Stack(f"{compiler}_{sanitizer}",
                 f"{compiler} -O1 -g -pthread -fsanitize={sanitizer} threads.c -o program")


def server(name: str, full_size: int, build: str = "true") -> Stack:
    return Stack(name, build, f"exec ./servers.sh {name}", full_size)


STACKS = [
    Stack("go_static", f"export CGO_ENABLED=0; {GO}", full_size=200),
    Stack("go_cgo", GO, full_size=200),
    Stack("go_race", f"{GO} -race", run="GORACE=atexit_sleep_ms=0 exec ./program", full_size=50),
    Stack("java", "javac Program.java", "exec java Program", 200),
    Stack("node", run="exec node program.js"),
    Stack("tokio", CARGO),
    Stack("python_processes", run="exec python3 processes.py"),
    Stack("musl_static", "musl-gcc -O1 -static threads.c -o program"),
    Stack("musl_dynamic", "musl-gcc -O1 threads.c -o program"),
    Stack("busybox",
          run="busybox seq ${SIZE}0000 | busybox sort -r | busybox gzip | busybox md5sum"),
    *(sanitized(compiler, sanitizer) for compiler in ["gcc", "clang-14"]
      for sanitizer in ["address", "thread", "undefined"]),
    server("postgres", 50),
    server("etcd", 50),
    server("redis", 50),
    server("nats", 100, "cd nats && go build -o ../program"),
    server("nginx", 50),
]
