"""Work that falls on norn's kernel and machine more than on its translator."""

import socket

from .measure import BUILD, Bench, verdict

STARTUP_TARGET_MS = 50
SERVER_RATIO_TARGET = 2

REDIS = """
redis-server --bind 127.0.0.1 --port $1 --save '' > /dev/null &
trap "kill $!" EXIT
until redis-cli -p $1 ping > /dev/null 2>&1; do sleep 0.01; done
redis-benchmark -p $1 -t set,get,incr -n 100000 -q > /dev/null
redis-cli -p $1 get counter:__rand_int__
"""


def startup(bench: Bench) -> None:
    comparison = bench.compare(["true"], repeats=20)
    met = comparison.norn_seconds * 1000 < STARTUP_TARGET_MS
    bench.show("startup: norn exec -- true", comparison,
               verdict(f"under {STARTUP_TARGET_MS} ms", met))


def processes(bench: Bench) -> None:
    script = "for i in $(seq 1000); do /bin/echo $i; done"
    bench.show("processes: 1000 forks and execs in bash", bench.compare(["bash", "-c", script]))


def redis(bench: Bench) -> None:
    with socket.create_server(("127.0.0.1", 0)) as server:
        free_port = server.getsockname()[1]
    comparison = bench.compare(["bash", "-ec", REDIS, "bash", str(free_port)])
    bench.show("redis: server and 300000 requests", comparison,
               verdict(f"within {SERVER_RATIO_TARGET}x", comparison.ratio <= SERVER_RATIO_TARGET))


def restore(bench: Bench) -> None:
    """A restore has no native counterpart, so its program prints its own figures."""
    _, output = bench.time([str(BUILD / "libexec/norn/launcher"), str(BUILD / "bench/restore")])
    print(output.decode(), end="", flush=True)
