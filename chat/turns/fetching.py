"""The rows' side of completing a turn whose files or quote are still on the platform."""

from collections.abc import Collection, Sequence

from django.db import transaction
from django.utils import translation
from django.utils.translation import gettext as _

from chat import catalog, events, files, filters, limits
from chat.errors import record_error
from chat.models import Attachment, Message, Reason, Turn
from chat.text import shorten, storable
from chat.turns import outgoing
from chat.turns.arrival import store_references
from chat.turns.envelope import RemoteFile

Reading = Attachment.Reading


def unready(bots: Collection[int]) -> list[tuple[int, int]]:
    waiting = Turn.objects.open().filter(bot_id__in=bots, needs_fetch=True)
    return list(waiting.values_list("bot_id", "pk"))


def missing(turn: Turn) -> tuple[list[Message], list[Attachment]]:
    """The quotes and files that are still to be fetched."""
    messages = Message.objects.filter(root_id=turn.root_pk)
    remote = Attachment.objects.filter(message__in=messages, reading=Reading.REMOTE)
    return list(messages.filter(quote_source__isnull=False)), list(remote.order_by("pk"))


@transaction.atomic
def store_quote(turn: Turn, message: Message, text: str, quoted: Sequence[RemoteFile]) -> None:
    quote = shorten(storable(text), limits.QUOTE_CHARS)
    changes = {
        "quote": filters.incoming(turn.bot_id).mask(quote),
        "quote_source": None,
        "has_attachments": message.has_attachments or bool(quoted),
    }
    # The bot's former holder may have been fetching it too.
    if Message.objects.filter(pk=message.pk, quote_source__isnull=False).update(**changes):
        store_references(message, turn.bot_id, turn.sender_id, quoted)


def store_file(row: Attachment, content: bytes) -> None:
    # First as lost: if reading these bytes kills the process, they are not tried again.
    remote = Attachment.objects.filter(pk=row.pk, reading=Reading.REMOTE)
    if remote.update(reading=Reading.LOST, source=None):
        files.fill(row, content)
        row.save(update_fields=["size", "disk_bytes", "reading", "file", "readable", "format"])


@transaction.atomic
def give_up_file(turn: Turn, row: Attachment, too_large: bool, detail: str) -> None:
    reading = Reading.TOO_LARGE if too_large else Reading.LOST
    Attachment.objects.filter(pk=row.pk).update(reading=reading, source=None)
    bot = catalog.bot(turn.bot_id)
    with translation.override(bot.spoken_language):
        if too_large:
            notice = files.too_large(row.filename)
        else:
            record_error(Reason.UNFETCHED, bot.name, detail, turn)
            notice = _("%(name)s could not be downloaded.") % {
                "name": row.filename or _("The file")
            }
    outgoing.send_text(turn, notice, is_notice=True)


@transaction.atomic
def release(turn: Turn) -> bool:
    """Let the turn run, unless a message that joined it has brought more to fetch."""
    locked = Turn.objects.select_for_update().filter(pk=turn.pk).first()
    if locked is None:
        return True
    if any(missing(turn)):
        return False
    locked.needs_fetch = False
    locked.save(update_fields=["needs_fetch"])
    events.announce(locked)
    return True
