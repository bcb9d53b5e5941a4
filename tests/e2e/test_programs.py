"""Stock Debian programs give their native output, and need nothing that norn lacks."""

import socket

from harness import NornTest

PIPELINE = """
seq 1 20000 | sort -r | awk '{ sum += $1 } NR % 5000 == 0 { print } END { print sum }' | tee copy
cut -c1-2 copy | uniq -c | tr -s ' ' | sed 's/^/>/' | paste -sd,
mkdir -p tree/a && cp copy tree/a && ln -s a/copy tree/link && find tree | sort | xargs stat -c %F
diff <(cat tree/link) copy && rm -r tree copy
for i in 1 2 3; do (echo "$i") & wait $!; done
yes | head -2
"""

GZIP = "seq 1 100000 | gzip -9 | tee packed | sha256sum; gunzip < packed | tail -1; rm packed"

PERL = """
my %count; $count{$_ % 7} += $_ for 1 .. 100000;
print "$_ $count{$_}\\n" for sort keys %count;
open my $child, '-|', 'echo', 'from a child' or die; print <$child>;
"""

SQLITE = """
sqlite3 data.db "pragma journal_mode = wal; create table t(n);
  with recursive c(n) as (select 1 union all select n + 1 from c where n < 20000)
  insert into t select n from c; create index i on t(n);"
sqlite3 data.db "select count(*), sum(n) from t; pragma integrity_check;"
rm data.db*
"""

PYTHON_THREADS = """
from concurrent.futures import ThreadPoolExecutor
with ThreadPoolExecutor(8) as pool:
    print(list(pool.map(lambda n: sum(range(n * 20000)), range(16))))
"""

PYTHON_SUBPROCESS = """
import subprocess
print(subprocess.run(["sort"], input=b"b\\na\\n", capture_output=True))
print(subprocess.run("exit 3", shell=True).returncode)
"""

PYTHON_ASYNCIO = """
import asyncio

async def shout(reader, writer):
    writer.write((await reader.readline()).upper())
    writer.close()

async def ask(port, word):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(word + b"\\n")
    await asyncio.sleep(0.01)
    return await reader.read()

async def main():
    server = await asyncio.start_server(shout, "127.0.0.1", 0)
    port = server.sockets[0].getsockname()[1]
    print(await asyncio.gather(*(ask(port, word) for word in [b"a", b"b", b"c"])))

asyncio.run(main())
"""

REDIS = """
redis-server --bind 127.0.0.1 --port $1 --save '' > /dev/null &
trap "kill $!" EXIT
until redis-cli -p $1 ping > /dev/null 2>&1; do sleep 0.05; done
redis-cli -p $1 set greeting hello
redis-cli -p $1 get greeting
redis-benchmark -p $1 -t incr,lpush -n 2000 -c 10 --csv | cut -d, -f1
redis-cli -p $1 get counter:__rand_int__
redis-cli -p $1 llen mylist
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class StockPrograms(NornTest):
    def assert_same_as_native(self, *command):
        result, stats = self.exec_with_stats("--check-snapshots", 2, "--", *command)
        native = self.run_program(*command)
        self.assertNotEqual(native.stdout, "")
        self.assertEqual((result.stdout, result.stderr), (native.stdout, native.stderr))
        self.assertEqual(stats["unsupported"], [])

    def test_bash_with_coreutils(self):
        self.assert_same_as_native("bash", "-ec", PIPELINE)

    def test_gzip(self):
        self.assert_same_as_native("bash", "-ec", GZIP)

    def test_perl(self):
        self.assert_same_as_native("perl", "-e", PERL)

    def test_sqlite(self):
        self.assert_same_as_native("sh", "-ec", SQLITE)

    def test_python_threads(self):
        self.assert_same_as_native("python3", "-c", PYTHON_THREADS)

    def test_python_subprocess(self):
        self.assert_same_as_native("python3", "-c", PYTHON_SUBPROCESS)

    def test_python_asyncio(self):
        self.assert_same_as_native("python3", "-c", PYTHON_ASYNCIO)

    def test_redis(self):
        self.assert_same_as_native("bash", "-ec", REDIS, "bash", free_port())
