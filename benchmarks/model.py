"""An OpenAI-compatible model that writes at a set pace, and repeats the question's ticket."""

import asyncio
import json
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

from aiohttp import web


@dataclass
class Pace:
    words: int = 20
    before_first: float = 0
    between: float = 0

    @property
    def seconds(self) -> float:
        return self.before_first + self.between * (self.words - 1)


class PacedModel:
    """To `ticket7`, it answers with `begin7`, some words and `finish7`."""

    def __init__(self) -> None:
        self.pace = Pace()
        self.first_word_at: dict[int, float] = {}

    @asynccontextmanager
    async def listening(self, port: int) -> AsyncIterator["PacedModel"]:
        self.variables = {"NBOT_MODEL": "paced", "NBOT_MODEL_URL": f"http://127.0.0.1:{port}/v1"}
        app = web.Application(client_max_size=2**26)
        app.add_routes([web.post("/v1/chat/completions", self._answer)])
        await (server := web.AppRunner(app, access_log=None, shutdown_timeout=0.1)).setup()
        await web.TCPSite(server, "127.0.0.1", port, backlog=2048).start()
        try:
            yield self
        finally:
            await server.cleanup()

    async def _answer(self, request: web.Request) -> web.StreamResponse:
        body, pace = await request.json(), self.pace
        asked = [each for each in body["messages"] if each["role"] == "user"][-1]
        ticket = int([0, *re.findall(r"ticket(\d+)", str(asked["content"]))][-1])
        words = [f"begin{ticket} ", *["word "] * (pace.words - 2), f"finish{ticket}."]
        counts = {"prompt_tokens": 100, "completion_tokens": len(words)}
        counts["total_tokens"] = sum(counts.values())
        if not body.get("stream"):
            await asyncio.sleep(pace.seconds)
            whole = {"message": {"role": "assistant", "content": "".join(words)}}
            return web.json_response(_body("chat.completion", whole, "stop") | {"usage": counts})
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        with suppress(ConnectionError):
            await response.prepare(request)
            began = time.monotonic() + pace.before_first
            for index, word in enumerate(words):
                if (early := began + index * pace.between - time.monotonic()) > 0:
                    await asyncio.sleep(early)
                self.first_word_at.setdefault(ticket, time.monotonic())
                await response.write(_chunk({"role": "assistant"} if not index else {}, word))
            last = _body("chat.completion.chunk", {"delta": {}}, "stop") | {"usage": counts}
            await response.write_eof(f"data: {json.dumps(last)}\n\ndata: [DONE]\n\n".encode())
        return response


def _body(kind: str, choice: dict[str, Any], ending: str | None) -> dict[str, object]:
    choices = [choice | {"index": 0, "finish_reason": ending}]
    return {"id": "paced", "object": kind, "created": 0, "model": "paced", "choices": choices}


def _chunk(delta: dict[str, str], word: str) -> bytes:
    body = _body("chat.completion.chunk", {"delta": delta | {"content": word}}, None)
    return f"data: {json.dumps(body)}\n\n".encode()
