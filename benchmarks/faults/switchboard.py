import asyncio
import itertools
from contextlib import suppress


class Switchboard:
    """A loopback port that passes connections on, to each target in turn, and can cut them.

    While it is not `passing`, connections stay open and nothing gets through.
    """

    def __init__(self, *targets: int) -> None:
        self._targets = itertools.cycle(targets)
        self._lines: set[asyncio.StreamWriter] = set()
        self.passing = asyncio.Event()
        self.passing.set()

    async def open(self) -> "Switchboard":
        self._server = await asyncio.start_server(self._connect, "127.0.0.1", 0)
        self.port: int = self._server.sockets[0].getsockname()[1]
        return self

    def cut(self) -> None:
        for line in self._lines:
            line.transport.abort()

    def close(self) -> None:
        self._server.close()
        self.passing.set()
        self.cut()

    async def _connect(self, caller: asyncio.StreamReader, to_caller: asyncio.StreamWriter) -> None:
        with suppress(OSError, asyncio.CancelledError):
            target, to_target = await asyncio.open_connection("127.0.0.1", next(self._targets))
            await asyncio.gather(self._copy(caller, to_target), self._copy(target, to_caller))
        to_caller.close()

    async def _copy(self, source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        self._lines.add(sink)
        with suppress(OSError):
            while data := await source.read(2**16):
                await self.passing.wait()
                sink.write(data)
                await sink.drain()
        await self.passing.wait()
        self._lines.remove(sink)
        sink.close()
