"""Measures a bot that speaks OneBot 11, from outside: a new nbot, or any other.

python -m benchmarks.onebot [--command 'how to start it' --port 6199 --path /ws]

Give another bot the model http://127.0.0.1:18080/v1, and a reverse WebSocket on 127.0.0.1.
"""

import argparse
import asyncio
import shlex
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.bridge import TOKEN, Bridge
from benchmarks.figures import percentile
from benchmarks.install import ROOT, Install, usage_of
from benchmarks.model import Pace, PacedModel

# Who asks, how many at a time, and the model's pace.
SCENARIOS: dict[str, tuple[Sequence[int], int, Pace]] = {
    "latency": ([1000] * 200, 1, Pace()),
    "throughput": ([*range(2000, 2050)] * 20, 50, Pace()),
    "crowd": (range(3000, 3500), 500, Pace(40, 0.05, 0.05)),
}
IDLE_SECONDS = 10


async def first_reply(bridge: Bridge) -> None:
    """A bot may take a connection before it can answer, so this asks again each second."""
    asked: list[asyncio.Task[float]] = []
    while not any(each.done() for each in asked):
        asked.append(asyncio.create_task(bridge.ask(100 + len(asked))))
        await asyncio.wait(asked, timeout=1, return_when=asyncio.FIRST_COMPLETED)


async def measure(bridge: Bridge, model: PacedModel, pid: int) -> None:
    await asyncio.sleep(IDLE_SECONDS)
    print(f"idle memory: {usage_of(pid)[1]:.0f} MiB")
    for name, (people, at_once, model.pace) in SCENARIOS.items():
        cpu, began = usage_of(pid)[0], time.monotonic()
        times = [each - model.pace.seconds for each in await bridge.talk(people, at_once)]
        rate = len(times) / (time.monotonic() - began)
        await asyncio.sleep(2)  # What it does after answering counts too.
        print(
            f"{name}: {rate:.1f} turns a second, "
            f"{(usage_of(pid)[0] - cpu) / len(times) * 1000:.1f} ms of CPU a turn, "
            f"p50 {percentile(times, 50) * 1000:.0f} ms and p99 {percentile(times, 99) * 1000:.0f} "
            "ms above the model's time"
        )


async def main(options: argparse.Namespace, folder: Path) -> None:
    async with PacedModel().listening(options.model_port) as model:
        own = Install(folder, model.variables | {"ONEBOT_ACCESS_TOKEN": options.token})
        serve = [sys.executable, str(ROOT / "manage.py"), "serve", f"--bind=:{options.port}"]
        began = time.monotonic()
        bot = await asyncio.create_subprocess_exec(
            *(shlex.split(options.command) or serve),
            env=None if options.command else own.environment(),
            stdout=asyncio.subprocess.DEVNULL,
        )
        try:
            url = f"ws://127.0.0.1:{options.port}/{options.path.lstrip('/')}"
            async with Bridge().dialled(url, options.token) as bridge:
                await first_reply(bridge)
                print(f"start to first reply: {time.monotonic() - began:.1f} s")
                await measure(bridge, model, bot.pid)
        finally:
            with suppress(psutil.Error):
                for process in (*(root := psutil.Process(bot.pid)).children(True), root):
                    process.kill()
            await bot.wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser("benchmarks.onebot", description=__doc__.splitlines()[0])
    parser.add_argument("--command", default="", help="starts the bot, and stays in the foreground")
    parser.add_argument("--port", type=int, default=18000, help="of its reverse WebSocket")
    parser.add_argument("--path", default="/onebot/v11/ws")
    parser.add_argument("--token", default=TOKEN)
    parser.add_argument("--model-port", type=int, default=18080)
    with tempfile.TemporaryDirectory() as temporary:
        asyncio.run(main(parser.parse_args(), Path(temporary)))
