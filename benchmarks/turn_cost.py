"""Measures one plain turn, from accept to finish: CPU time and SQL statements.

python -m benchmarks.turn_cost
"""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from django.db import connection

from benchmarks import bench

if TYPE_CHECKING:
    from chat.node import Node

TURNS_EACH, TURNS = 20, 1000


async def measure(node: "Node") -> None:
    await bench.converse(node, "warm-up", 5)
    for at_once in (50, 1):
        cpu, clock = time.process_time(), time.monotonic()
        for first in range(0, TURNS // TURNS_EACH, at_once):
            names = (f"person {at_once}-{first + number}" for number in range(at_once))
            await asyncio.gather(*(bench.converse(node, name, TURNS_EACH) for name in names))
        cpu, clock = time.process_time() - cpu, time.monotonic() - clock
        each, rate = cpu / TURNS * 1000, TURNS / clock
        print(f"{at_once} at once: {each:.2f} ms of CPU a turn, {rate:.0f} a second")

    statements: Counter[str] = Counter()

    def count(execute: Callable[..., Any], sql: str, *rest: Any) -> Any:
        statements[sql.split()[0]] += 1
        return execute(sql, *rest)

    await node.db(lambda: connection.execute_wrappers.append(count))
    samples = []
    for _ in range(5):  # The least of a few: the node's look at the rows may fall within one.
        statements.clear()
        await bench.converse(node, "warm-up", 1)
        samples.append(Counter({word: statements[word] for word in ("SELECT", "INSERT", "UPDATE")}))
    least = min(samples, key=Counter.total)
    print(f"{least.total()} statements: {dict(least)}")


if __name__ == "__main__":
    bench.run(measure)
