"""Keeps one page in step with the rows. One task sends everything, so nothing overtakes."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from functools import partial

from channels_app.service import Service
from channels_app.web import pages
from channels_app.web.pages import Draft, Json, Viewer
from chat import conversations, events
from chat.models import Conversation, Turn
from chat.turns.rounds import text_of

SHORTEST_PAUSE, LONGEST_PAUSE = 0.06, 2
# Drawing drafts takes at most this share of a processor, however many and long they are.
DRAFTS_SHARE = 0.2


class Painter:
    def __init__(
        self,
        service: Service,
        viewer: Viewer,
        send: Callable[[Json], Awaitable[None]],
        is_behind: Callable[[], bool],
    ) -> None:
        self.service, self.viewer, self.send, self.is_behind = service, viewer, send, is_behind
        self.wake = asyncio.Event()
        self._shown: Conversation | None = None
        self._watching = ExitStack()
        self._roots: set[int] = set()
        self._stale: set[str] = set()  # of snapshot, title, draft and list
        self._worded_turn = 0  # The page has the first words of this one.
        self._draft_due = 0.0
        self._draft_timer: asyncio.TimerHandle | None = None

    def show(self, conversation: Conversation | None) -> None:
        """Listen first and read afterwards, so that no change falls between the two."""
        self._watching.close()
        self._shown, self._roots = conversation, set()
        if conversation:
            topic = events.of_conversation(conversation.pk)
            self._watching.enter_context(events.hub.listening(topic, self._on_conversation))
            self._mark("snapshot")

    async def paint_forever(self) -> None:
        topic = events.of_identity(self.viewer.identity.pk)
        with self._watching, events.hub.listening(topic, self._on_identity):
            while True:
                await self.wake.wait()
                self.wake.clear()
                if self.is_behind():
                    continue  # What is stale stays marked, and the page's next word wakes us.
                await self._paint()
                await asyncio.sleep(SHORTEST_PAUSE)

    def _mark(self, part: str) -> None:
        self._stale.add(part)
        self.wake.set()

    def _on_conversation(self, event: object) -> None:
        if isinstance(event, events.TurnChanged):
            if self._shown and event.conversation == self._shown.pk:
                self._roots.add(event.root)
                self.wake.set()
        elif isinstance(event, events.DraftChanged):
            wait = self._draft_due - time.monotonic()
            is_first = event.turn != self._worded_turn and "draft" not in self._stale
            if wait <= 0 or (is_first and text_of(event.rounds())):
                self._mark("draft")
            elif self._draft_timer is None:  # Tokens pile up meanwhile.
                self._draft_timer = asyncio.get_running_loop().call_later(wait, self._on_draft_due)

    def _on_draft_due(self) -> None:
        self._draft_timer = None
        self._mark("draft")

    def _on_identity(self, event: object) -> None:
        if isinstance(event, events.TurnChanged):
            if event.status in (Turn.Status.QUEUED, Turn.Status.DECLINED):
                self._mark("list")
                self._mark("title")  # The first message that is no command gives it one.
        elif isinstance(event, events.ConversationChanged):
            is_shown = self._shown and event.conversation == self._shown.pk
            if event.root and is_shown:
                self._roots.add(event.root)
            elif is_shown:
                self._mark("title")
            self._mark("list")

    async def _paint(self) -> None:
        stale, roots, shown = self._stale, list(self._roots), self._shown
        self._stale, self._roots = set(), set()
        if "list" in stale:
            await self.send({"type": "conversations"})
        if shown is None:
            return
        source, draft = self.service.node.draft(shown.chat_id), None
        if source and source.turn.conversation_id == shown.pk:
            draft = Draft(source.turn.pk, source.draft())
            if "draft" in stale and text_of(draft.rounds):
                self._worded_turn = draft.turn
        self._draft_due = time.monotonic() + SHORTEST_PAUSE
        draw = partial(self._draw, shown.pk, stale, roots, draft)
        for frame in await self.service.reader(self.viewer.sees, draw):
            await self.send(frame | {"conversation": str(shown.public_id)})

    def _draw(self, pk: int, stale: set[str], roots: list[int], draft: Draft | None) -> list[Json]:
        frames: list[Json] = []
        if stale & {"snapshot", "title"}:
            if not (found := conversations.owned_by(self.viewer.identity).filter(pk=pk).first()):
                return [{"type": "gone"}]
            frames.append({"type": "title", "title": str(found)})
        if "snapshot" in stale:
            frames.append({"type": "snapshot", **pages.page(self.viewer, pk, draft=draft)})
        elif roots:
            frames.append(
                {"type": "exchanges", "exchanges": pages.exchanges(self.viewer, roots, draft)}
            )
        if draft and "draft" in stale:
            began = time.thread_time()
            frames.append(
                {"type": "draft", "turn": draft.turn, "html": pages.draft_html(draft.rounds)}
            )
            pause = (time.thread_time() - began) * self.service.node.draft_count / DRAFTS_SHARE
            self._draft_due = time.monotonic() + min(pause, LONGEST_PAUSE)
        return frames
