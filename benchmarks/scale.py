"""Measures how nbot's costs change as things grow, over OneBot.

python -m benchmarks.scale conversations|history|queue|memory|workers|failover
"""

import argparse
import asyncio
import statistics
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from itertools import cycle, islice

from benchmarks.bridge import TOKEN, Bridge
from benchmarks.install import Install, new_install
from benchmarks.model import PacedModel
from tests.fakes.telegram import FakeTelegram
from tests.support import free_port

AT_ONCE = 50


@asynccontextmanager
async def nbot(workers: int = 0) -> AsyncIterator[tuple[Install, Bridge]]:
    async with PacedModel().listening(free_port()) as model:
        with new_install(workers > 0, ONEBOT_ACCESS_TOKEN=TOKEN, **model.variables) as install:
            if workers:
                install.postgres.count_statements()
            for _ in range(workers):
                install.start("run_worker").wait_for("The worker is running")
            install.serve(port := free_port())
            async with Bridge().dialled(f"ws://127.0.0.1:{port}/onebot/v11/ws") as bridge:
                await bridge.talk(range(1, 21), 20)
                yield install, bridge


async def cost(install: Install, bridge: Bridge, people: Iterable[int], at_once: int) -> float:
    """Milliseconds of CPU a turn."""
    before = install.usage()[0]
    turns = len(await bridge.talk(people, at_once))
    await asyncio.sleep(1.5)  # for the work behind the turns
    return (install.usage()[0] - before) / turns * 1000


def compare(what: str, small: int, costs: list[tuple[float, float]], times: int = 10) -> None:
    less, more = map(statistics.median, zip(*costs, strict=True))
    ratio = statistics.median(large / little for little, large in costs)
    print(f"{small:,} {what}: {less:.1f} ms of CPU a turn. {small * times:,}: {more:.1f} ms.")
    print(f"ratio: {ratio:.2f}")


async def conversations() -> None:
    """Two installs take turns, so that the machine's moods fall on both."""
    async with nbot() as few, nbot() as many:
        for (_install, bridge), count in ((few, 500), (many, 5000)):
            await bridge.talk(range(100, 100 + count), AT_ONCE)
        costs = [
            (
                await cost(*few, range(100, 600), AT_ONCE),
                await cost(*many, range(100, 5100, 10), AT_ONCE),
            )
            for _ in range(3)
        ]
        compare("conversations", 500, costs)


async def history() -> None:
    async with nbot() as (install, bridge):
        for person, messages in ((1, 100), (2, 100_000)):
            code = f"from benchmarks.long_history import fill; fill({person}, {messages})"
            await asyncio.to_thread(install.manage, "shell", "--verbosity=0", "-c", code)
        costs = [
            (await cost(install, bridge, [1] * 30, 1), await cost(install, bridge, [2] * 30, 1))
            for _ in range(7)
        ]
        compare("messages in the conversation", 100, costs, 1000)


async def queue() -> None:
    async with nbot() as (install, bridge):
        short = [await cost(install, bridge, range(1000 * n, 1000 * n + 500), 500) for n in (1, 2)]
        long = await cost(install, bridge, range(10_000, 15_000), 5000)
        short += [await cost(install, bridge, range(3000, 3500), 500)]
        compare("messages at once", 500, [(statistics.median(short), long)])


async def memory() -> None:
    async with nbot() as (install, bridge):
        people = cycle(range(100, 2100))
        for done in range(10_000, 100_001, 10_000):
            await bridge.talk(islice(people, 10_000), AT_ONCE)
            print(f"{done:>7,} turns: {install.usage()[1]:.1f} MiB", flush=True)


async def workers() -> None:
    for count in (1, 2):
        async with nbot(count) as (install, bridge):
            people = [*range(100, 100 + AT_ONCE)] * 20
            await bridge.talk(people[:AT_ONCE], AT_ONCE)
            before, size = install.postgres.statements(), install.postgres.size()
            began = time.monotonic()
            cpu, own = install.cpu_by_kind(), time.process_time()
            turns = len(await bridge.talk(people[AT_ONCE:], AT_ONCE))
            rate = turns / (time.monotonic() - began)
            used = {kind: seconds - cpu[kind] for kind, seconds in install.cpu_by_kind().items()}
            used["this benchmark"] = time.process_time() - own
            statements = (install.postgres.statements() - before) / turns
            print(f"workers {count}: {rate:.1f} turns a second, {statements:.1f} statements a turn")
            print("  ms of CPU a turn:", *(f"{k} {v / turns * 1000:.1f};" for k, v in used.items()))
            print(f"  database: {(install.postgres.size() - size) / turns / 1000:.1f} KB a turn")


async def failover() -> None:
    """A freeze is the slowest case: unlike a death on this machine, only silence shows it."""
    telegram = FakeTelegram()
    async with nbot(workers=1) as (install, _bridge):
        install.processes[-1].kill()  # which would take the bot itself
        install.variables |= telegram.variables
        install.start("run_telegram")
        await asyncio.to_thread(telegram.ask, "ticket0")
        for _ in range(3):
            holder = install.processes[-1]
            install.start("run_telegram").wait_for("This one waits")
            await asyncio.to_thread(telegram.ask, "ticket1")
            holder.freeze()
            began = time.monotonic()
            await asyncio.to_thread(telegram.ask, "ticket2")
            print(f"from the freeze to the next answer: {time.monotonic() - began:.1f} s")
            holder.kill()
    telegram.close()


if __name__ == "__main__":
    known = (conversations, history, queue, memory, workers, failover)
    measures = {each.__name__: each for each in known}
    parser = argparse.ArgumentParser("benchmarks.scale", description=__doc__.splitlines()[0])
    parser.add_argument("measures", nargs="+", choices=measures)
    for name in parser.parse_args().measures:
        asyncio.run(measures[name]())
