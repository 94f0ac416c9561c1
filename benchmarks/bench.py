"""What the benchmarks share: a new install, as it comes, and a model in another process."""

import asyncio
import multiprocessing
import os
import tempfile
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

import django
from django.core.management import call_command

if TYPE_CHECKING:
    from chat.node import Node


@contextmanager
def new_database(on_postgres: bool) -> Iterator[None]:
    """Django, set up and migrated. NBOT_DATA_DIR or DATABASE_URL may name one to keep."""
    with ExitStack() as stack:
        if on_postgres:
            from tests.postgres import Postgres

            os.environ["DATABASE_URL"] = stack.enter_context(Postgres()).url
        os.environ.setdefault("NBOT_DATA_DIR", stack.enter_context(tempfile.TemporaryDirectory()))
        os.environ.setdefault("NBOT_LOG_LEVEL", "WARNING")
        os.environ |= {"DJANGO_SETTINGS_MODULE": "nbot_site.settings", "NBOT_ENV_FILE": os.devnull}
        django.setup()
        call_command("migrate", verbosity=0)
        yield


def run(measure: Callable[["Node"], Coroutine[Any, Any, None]]) -> None:
    address: Any = multiprocessing.Queue()
    multiprocessing.Process(target=_serve_model, args=[address], daemon=True).start()
    url, key = address.get()
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {
            "DJANGO_SETTINGS_MODULE": "nbot_site.settings",
            "DATABASE_URL": "",
            "NBOT_ENV_FILE": os.devnull,
            "NBOT_DATA_DIR": folder,
            "NBOT_LOG_LEVEL": "WARNING",
            "NBOT_RATE_LIMIT": "1000000",  # checked, but out of reach
            "NBOT_MODEL_PROTOCOL": "openai",
            "NBOT_MODEL": "benchmark",
            "NBOT_MODEL_URL": url,
            "NBOT_MODEL_KEY": key,
        }
        django.setup()
        from chat import startup
        from chat.node import Node

        async def with_node() -> None:
            await (node := Node(["api"])).start()
            await measure(node)
            await node.stop()

        startup.prepare()
        asyncio.run(with_node())


async def converse(node: "Node", name: str, turns: int) -> None:
    """One person sends a message, waits for its answer, and sends the next."""
    from chat import catalog, events
    from chat.chat_models import ChatRequest
    from chat.people import identify
    from chat.turns.accept import accept
    from chat.turns.envelope import Envelope

    sender, ended = await node.db(identify, "api", name, name), asyncio.Event()

    def send() -> None:
        envelope = Envelope(catalog.current().built_in_bot("api"), sender, name)
        accept(ChatRequest("api", name, name, "hello there"), envelope)

    def notice(change: events.TurnChanged) -> None:
        if not change.is_open:
            assert change.status == "answered", change
            ended.set()

    with events.hub.listening(events.of_identity(sender.pk), notice):
        for _ in range(turns):
            await node.db(send)
            await asyncio.wait_for(ended.wait(), 60)
            ended.clear()


def _serve_model(address: Any) -> None:
    from tests.fakes.openai import KEY, FakeModel, say

    model = FakeModel()
    model.otherwise = lambda body: say(*["word "] * 20)
    address.put((model.url, KEY))
    threading.Event().wait()
