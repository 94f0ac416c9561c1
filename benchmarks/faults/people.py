"""The three channels as their people use them."""

import asyncio
import json
from collections import deque
from contextlib import suppress

import aiohttp

from benchmarks.faults.marks import Mark, marks_in
from tests.fakes.onebot import TOKEN, FakeBridge

PATIENCE = 4  # seconds of silence before a client dials again
CUT_OFF = (aiohttp.ClientError, OSError, TimeoutError)


class Bridge(FakeBridge):
    """It dials nbot, and gives up on a process that has stopped answering."""

    def keep_dialling(self, port: int) -> None:
        self.dialling = asyncio.run_coroutine_threadsafe(
            self._keep_dialling(port), self.thread.loop
        )

    def deliver(self, event: object) -> None:
        with suppress(OSError):
            super().deliver(event)

    async def answer(self, socket: object, call: object) -> None:
        with suppress(OSError):
            await super().answer(socket, call)

    async def _keep_dialling(self, port: int) -> None:
        headers = {"X-Self-ID": self.me, "Authorization": f"Bearer {TOKEN}"}
        url = f"ws://127.0.0.1:{port}/onebot/v11/ws"
        async with aiohttp.ClientSession(headers=headers) as session:
            while True:
                with suppress(*CUT_OFF):
                    dialling = session.ws_connect(url, heartbeat=PATIENCE)
                    self.socket = await asyncio.wait_for(dialling, PATIENCE)
                    await self.serve(self.socket)
                await asyncio.sleep(0.2)


class Page:
    """One conversation of the web chat. As the real page does, it resends until it is accepted."""

    def __init__(self, chat: str, port: int, session_id: str) -> None:
        self.chat, self.origin = chat, f"http://127.0.0.1:{port}"
        self.cookie = {"Cookie": f"sessionid={session_id}"}
        self.outbox: deque[tuple[Mark, str]] = deque()
        self.shown: set[Mark] = set()
        self.conversation = ""
        self._socket: aiohttp.ClientWebSocketResponse | None = None

    async def says(self, mark: Mark, text: str) -> None:
        self.outbox.append((mark, text))
        if self._socket:
            with suppress(*CUT_OFF):
                await self._send(self._socket, mark, text)

    async def stay_open(self, session: aiohttp.ClientSession) -> None:
        while True:
            with suppress(*CUT_OFF):
                dialling = session.ws_connect(
                    f"{self.origin}/web/ws", origin=self.origin, headers=self.cookie, heartbeat=8
                )
                await self._listen(await asyncio.wait_for(dialling, PATIENCE))
            self._socket = None
            await asyncio.sleep(0.5)

    async def _listen(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        count = 0
        async for message in socket:
            if message.type != aiohttp.WSMsgType.TEXT:
                return
            frame, count = json.loads(message.data), count + 1
            self.shown.update(marks_in(message.data, "shut"))
            if frame["type"] == "ready":
                await self._catch_up(socket)
            elif (
                frame["type"] == "accepted"
                and self.outbox
                and frame["id"] == str(self.outbox[0][0])
            ):
                self.outbox.popleft()
                if not self.conversation:
                    self.conversation = frame["conversation"]
                    await socket.send_json({"type": "open", "conversation": self.conversation})
            if count % 8 == 0:
                await socket.send_json({"type": "seen", "count": count})

    async def _catch_up(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        if self.conversation:
            await socket.send_json({"type": "open", "conversation": self.conversation})
        index = 0
        while index < len(self.outbox):  # It may grow meanwhile.
            await self._send(socket, *self.outbox[index])
            index += 1
        self._socket = socket

    async def _send(self, socket: aiohttp.ClientWebSocketResponse, mark: Mark, text: str) -> None:
        frame = {"type": "send", "id": str(mark), "thread": self.chat, "content": text}
        await socket.send_json(frame)
