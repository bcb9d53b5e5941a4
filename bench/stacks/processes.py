"""Pools started in each of Python's ways, with a lock and shared memory."""

import multiprocessing
import os
from typing import Any


def sum_of_squares(count: int) -> int:
    return sum(n * n for n in range(count))


def count_up(counter: Any) -> None:
    for _ in range(200):
        with counter.get_lock():
            counter.value += 1


def main() -> None:
    for method in ["fork", "spawn", "forkserver"]:
        context: Any = multiprocessing.get_context(method)
        with context.Pool(2) as pool:
            print(sum(pool.map(sum_of_squares, [10_000] * 4 * int(os.environ["SIZE"]))))
        counter = context.Value("i")
        counters = [context.Process(target=count_up, args=[counter]) for _ in range(2)]
        for process in counters:
            process.start()
        for process in counters:
            process.join()
        print(counter.value)


if __name__ == "__main__":
    main()
