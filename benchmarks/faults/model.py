"""A model that keeps a bill, and now and then stalls, throttles, fails or hangs up."""

import asyncio
import json
import time
from contextlib import suppress
from dataclasses import dataclass
from random import Random
from typing import Any

from aiohttp import web

from benchmarks.faults.marks import Mark, marks_in
from tests.fakes.openai import DONE, HANG_UP, FakeModel, delta, text_of, usage
from tests.fakes.server import Gate


class Pause(Gate):
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds

    async def passed(self) -> None:
        await asyncio.sleep(self.seconds)


@dataclass(frozen=True)
class Charge:
    input: int
    output: int


class MoodyModel(FakeModel):
    def __init__(self, random: Random) -> None:
        self.random = random
        self.bill: dict[str, Charge] = {}  # by request id
        self.histories: list[list[Mark]] = []
        self.down_until = 0.0
        super().__init__()

    async def reply(self, request: web.Request, body: dict[str, Any]) -> Any:
        luck = self.random.random()
        if luck < 0.03:
            return web.json_response(
                {"error": "Slow down"}, status=429, headers={"Retry-After": "1"}
            )
        if luck < 0.06 or time.monotonic() < self.down_until:
            return web.json_response({"error": "Overloaded"}, status=503)
        first, *rest = self._pieces(body["messages"])
        charge = Charge(self.random.randint(100, 999), self.random.randint(10, 99))
        self.bill[f"req-{len(self.requests)}"] = charge
        pause = Pause(4 if luck > 0.97 else self.random.uniform(0.1, 0.6))
        ending = [HANG_UP] if luck < 0.08 else [*rest, usage(charge.input, charge.output), DONE]
        with suppress(ConnectionError):
            return await self.stream(request, [first, pause, *ending])
        return web.Response()

    def _pieces(self, messages: list[dict[str, Any]]) -> list[Any]:
        question = next(text_of(each) for each in reversed(messages) if each["role"] == "user")
        if "<messages>" in question:
            return [delta(content="They talked."), delta("stop")]
        self.histories.append(history := marks_in(json.dumps(messages), "ask"))
        mark = history[-1]
        if messages[-1]["role"] == "user" and question.endswith(f"{mark} and buy"):
            function = {"name": "place_order", "arguments": json.dumps({"item": f"={mark}"})}
            order = {"index": 0, "id": "call_0", "function": function}
            return [delta(tool_calls=[order]), delta("tool_calls")]
        return [delta(content=f"open={mark} "), delta(content=f"shut={mark}"), delta("stop")]
