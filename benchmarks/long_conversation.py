"""Compares the CPU time of a turn in a conversation of 100,000 messages and in one of 100.

python -m benchmarks.long_conversation
"""

import asyncio
import statistics
import time
from datetime import timedelta
from typing import TYPE_CHECKING

from django.utils import timezone

from benchmarks import bench

if TYPE_CHECKING:
    from chat.node import Node

SHORT, LONG = 100, 100_000
ROUNDS, TURNS = 15, 30  # Each round of turns includes its share of summaries.


def fill(name: str, messages: int) -> None:
    """Add yesterday's exchanges to a person's conversation, with a summary for every ten."""
    from chat.models import Message, Summary, Turn

    like, then = (
        Turn.objects.filter(sender__name=name).latest("pk"),
        timezone.now() - timedelta(days=1),
    )
    where = {"chat_id": like.chat_id, "conversation_id": like.conversation_id}
    past = {"status": "answered", "sent_at": then, "ended_at": then, "changed_at": then}
    turns = Turn.objects.bulk_create(
        Turn(**where, **past, bot_id=like.bot_id, sender_id=like.sender_id)
        for _ in range(messages // 2)
    )
    Message.objects.bulk_create(
        Message(**where, turn_id=turn.pk, root_id=turn.pk, role=role, content="word " * 20)
        for turn in turns
        for role in ("user", "assistant")
    )
    Summary.objects.bulk_create(
        Summary(conversation_id=like.conversation_id, last_root=turn.pk, text="word " * 20)
        for turn in turns[9:-10:10]
    )


async def measure(node: "Node") -> None:
    async def start(name: str, messages: int) -> str:
        await bench.converse(node, name, 1)
        await node.db(fill, name, messages)
        return name

    async def cost(name: str) -> float:
        began = time.process_time()
        await bench.converse(node, name, TURNS)
        await asyncio.gather(*node.runner.summariser.tasks.values())
        return (time.process_time() - began) / TURNS * 1000

    long = await start("long", LONG)
    pairs = [
        (await cost(await start(f"short {n}", SHORT)), await cost(long)) for n in range(ROUNDS)
    ]
    for size, costs in zip((SHORT, LONG), zip(*pairs, strict=True), strict=True):
        print(f"{size:>7} messages: {statistics.median(costs):.2f} ms of CPU a turn")
    print(f"ratio: {statistics.median(long / short for short, long in pairs):.2f} (at most 1.2)")


if __name__ == "__main__":
    bench.run(measure)
