"""Stock programs that mostly compute, with instruction counting and coverage on."""

import random
import re
import statistics
import string
from pathlib import Path

from .measure import Bench, BenchError, verdict

RATIO_TARGET = 1.6

PYTHON = """
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)
count = {}
for word in open("text").read().split():
    count[word] = count.get(word, 0) + 1
print(fibonacci(34), sorted(count.items())[:3])
"""

PERL = """
my %count;
while (<>) { $count{$_}++ for /(\\w+)/g; s/[aeiou]+/_/g; $length += length }
print scalar(keys %count), " $length\\n";
"""

LUA = """
local function tree(depth) return depth == 0 and {} or {tree(depth - 1), tree(depth - 1)} end
local function size(node) return node[1] and 1 + size(node[1]) + size(node[2]) or 1 end
local total = 0
for _ = 1, 80 do total = total + size(tree(14)) end
print(total)
"""

SQL = """
create table t(n, label);
with recursive c(n) as (select 1 union all select n + 1 from c where n < 800000)
  insert into t select n, printf('%x', n * 2654435761 % 1000003) from c;
create index by_label on t(label);
select count(distinct label), sum(n) from t where label like '%a%';
"""

AWK = "{ for (i = 1; i <= NF; i++) count[$i]++ } END { for (w in count) n++; print n }"

SOURCE = """
#include <map>
#include <regex>
std::map<std::string, int> seen;
bool f(const std::string& s) { return std::regex_match(s, std::regex("a+")) && seen[s]++; }
"""

# Each takes from half a second to a few seconds natively.
PROGRAMS = {
    "gzip": ["gzip", "-9", "-nc", "text"],
    "bzip2": ["bzip2", "-c", "text"],
    "xz": ["xz", "-1", "-T1", "-c", "text"],
    "zstd": ["zstd", "-12", "--single-thread", "-c", "text"],
    "sort": ["sort", "--parallel=1", "-S200M", "-k3", "text", "text", "text"],
    "md5sum": ["md5sum", *["text"] * 40],
    "sed": ["sed", "-E", r"s/([a-f]+)x/<\1>/g", "text"],
    "gawk": ["gawk", AWK, "text", "text"],
    "bc": ["bc", "-lq", "pi.bc"],
    "perl": ["perl", "-e", PERL, "text"],
    "python3": ["python3", "-c", PYTHON],
    "lua": ["lua5.4", "-e", LUA],
    "sqlite3": ["sqlite3", ":memory:", SQL],
    "g++": ["g++", "-O1", "-S", "-o", "-", "source.cpp"],
}


def write_inputs(folder: Path) -> None:
    """The text is 16 MB of made-up words, whose frequencies fall off as in real prose."""
    draw = random.Random(1)
    words = ["".join(draw.choices(string.ascii_lowercase, k=draw.randint(2, 10)))
             for _ in range(50_000)]
    drawn = draw.choices(words, [1 / rank for rank in range(1, len(words) + 1)], k=2_400_000)
    lines = (" ".join(drawn[start:start + 10]) + "\n" for start in range(0, len(drawn), 10))
    (folder / "text").write_text("".join(lines))
    (folder / "pi.bc").write_text("scale = 2000; 4 * a(1)\n")
    (folder / "source.cpp").write_text(SOURCE)


def run(bench: Bench) -> None:
    names = [name for name in PROGRAMS if re.search(bench.only, name)]
    if not names:
        raise BenchError(f"no program matches '{bench.only}'")
    write_inputs(bench.folder)
    ratios = []
    for name in names:
        comparison = bench.compare(PROGRAMS[name], ["--coverage"])
        bench.show(f"compute: {name}", comparison)
        ratios.append(comparison.ratio)
    mean = statistics.geometric_mean(ratios)
    bench.row(f"compute: geometric mean of {len(ratios)}", ratio=f"{mean:.2f}x",
              target=verdict(f"within {RATIO_TARGET}x", mean <= RATIO_TARGET))
