"""Keeps one page in step with the rows. One task sends everything, so nothing overtakes."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack

from channels_app.service import Service
from channels_app.web import pages
from channels_app.web.pages import Draft, Json, Viewer
from chat import conversations, events
from chat.models import Conversation, Turn

SHORTEST_PAUSE = 0.06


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
                began = time.monotonic()
                await self._paint()
                # Tokens pile up meanwhile. The longer an answer takes to draw, the fewer times.
                await asyncio.sleep(min(max(SHORTEST_PAUSE, 3 * (time.monotonic() - began)), 1))

    def _mark(self, part: str) -> None:
        self._stale.add(part)
        self.wake.set()

    def _on_conversation(self, event: object) -> None:
        if isinstance(event, events.TurnChanged):
            if self._shown and event.conversation == self._shown.pk:
                self._roots.add(event.root)
                self.wake.set()
        else:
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
        journal = self.service.node.draft(shown.chat_id)
        is_here = journal and journal.turn.conversation_id == shown.pk
        draft = Draft(journal.turn.pk, journal.draft()) if journal and is_here else None
        for frame in await self.service.reader(
            self.viewer.sees, self._draw, shown.pk, stale, roots, draft
        ):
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
            frames.append(
                {"type": "draft", "turn": draft.turn, "html": pages.draft_html(draft.rounds)}
            )
        return frames
