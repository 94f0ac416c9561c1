"""All that is kept about one person: as an archive for them, or erased."""

import json
import shutil
import zipfile
from contextlib import suppress
from typing import IO

from django.core.serializers.json import DjangoJSONEncoder
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils.text import get_valid_filename

from chat import conversations
from chat.deleting import hold_still
from chat.models import (
    Attachment,
    Chat,
    Conversation,
    DailyUsage,
    Delivery,
    ErrorEvent,
    Fact,
    Feedback,
    Identity,
    Message,
    Overheard,
    Person,
    PromptPiece,
    Schedule,
    Split,
    Summary,
    ToolCall,
    Turn,
)
from chat.usage import totals

BATCH = 200


def export(person: Person, into: IO[bytes]) -> None:
    """A ZIP of JSON Lines and files. Of a group, it has only their own exchanges."""
    identities, roots = person.identities.all(), _roots(person)
    messages = Message.objects.filter(root__in=roots).order_by("root", "pk")
    attachments = Attachment.objects.filter(owner__in=identities).exclude(file="").order_by("pk")
    usage = DailyUsage.objects.filter(split=Split.PERSON, key=str(person.pk)).order_by("day")
    tables: dict[str, QuerySet] = {
        "person": Person.objects.filter(pk=person.pk).values(
            "name", "user__username", "created_at"
        ),
        "identities": identities.values("channel", "external_id", "name"),
        "messages": messages.values(
            "id", "conversation", "turn__bot__name", "role", "timestamp", "content", "metadata"
        ),
        "tool_calls": ToolCall.objects.filter(turn__sender__in=identities).values(
            "name", "started_at", "raw_arguments", "result"
        ),
        "files": attachments.values("id", "message", "filename", "created_at"),
        "feedback": Feedback.objects.filter(giver__in=identities).values("message", "positive"),
        "memories": Fact.objects.filter(identity__in=identities).values("text", "learned_at"),
        "reminders": Schedule.objects.filter(creator__in=identities).values(
            "text", "cron", "zone", "due_at"
        ),
        "usage": usage.values("day", "calls", "input_tokens", "output_tokens"),
    }
    with zipfile.ZipFile(into, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, rows in tables.items():
            with archive.open(f"{name}.jsonl", "w", force_zip64=True) as lines:
                for row in rows.iterator():
                    line = json.dumps(row, ensure_ascii=False, cls=DjangoJSONEncoder)
                    lines.write(f"{line}\n".encode())
        for each in attachments.iterator():
            name = get_valid_filename(f"{each.pk}-{each.filename[-60:]}")
            with (
                suppress(FileNotFoundError),
                each.file.open("rb") as source,
                archive.open(f"files/{name}", "w") as target,
            ):
                shutil.copyfileobj(source, target)


def erase(person: Person) -> None:
    """In small transactions, the person last: if it is cut off, it can be done again."""
    totals.catch_up()
    for identity in person.identities.all():
        _clear_echoes(identity)
        touched = Conversation.objects.filter(
            Q(starter=identity)
            | Q(pk__in=Turn.objects.filter(sender=identity).values("conversation"))
        )
        for conversation in touched.select_related("chat"):
            _leave(conversation, identity)
        ErrorEvent.objects.filter(turn=None, detail__contains=f"'{identity.external_id}'").delete()
        Overheard.objects.filter(speaker__endswith=f"id {identity.external_id}").delete()
    person.delete()


def _roots(person: Person) -> QuerySet[Turn]:
    return Turn.objects.filter(sender__in=person.identities.all(), root=None)


def _leave(conversation: Conversation, identity: Identity) -> None:
    chat, theirs = conversation.chat, conversation.turns.filter(sender=identity, root=None)
    is_theirs = conversation.starter_id == identity.pk or chat.address == identity.external_id
    is_their_own = is_theirs and not chat.is_group
    keys = conversation.messages.filter(root__in=theirs).values("key")
    Message.objects.filter(chat=chat).exclude(quote="").filter(reply_to__in=keys).update(quote="")
    while pks := list(theirs.values_list("pk", flat=True)[:BATCH]):
        with transaction.atomic():
            hold_still(batch := Turn.objects.filter(pk__in=pks), chat.pk)
            batch.delete()
    with transaction.atomic():
        hold_still(conversation.turns.filter(sender=identity), chat.pk)
        # Their retry of someone else's question holds nothing of theirs.
        for turn in conversation.turns.filter(sender=identity).exclude(root=None):
            Turn.objects.filter(pk=turn.pk).update(sender=(turn.root or turn).sender_id)
        other = conversation.turns.order_by("pk").first()
        if is_their_own or other is None:
            conversations.delete(conversation)
            if not chat.is_group and not chat.conversations.exists():
                chat.delete()
            return
        _drop_mixtures([conversation.pk])
        Delivery.objects.filter(about=conversation).delete()
        starter = (
            other.sender_id if conversation.starter_id == identity.pk else conversation.starter_id
        )
        Conversation.objects.filter(pk=conversation.pk).update(starter=starter, title="")


def _clear_echoes(identity: Identity) -> None:
    """Their group talk, where it was kept as others' context or quoted."""
    there = Message.objects.filter(chat__bot__channel=identity.channel, chat__kind=Chat.Kind.GROUP)
    for name, theirs in (
        ("context", Q(context__contains=f"id {identity.external_id}]")),
        ("quote", Q(quote__startswith=f"{identity.name}: ")),
    ):
        _drop_mixtures(list(there.filter(theirs).values_list("conversation", flat=True).distinct()))
        there.filter(theirs).update(**{name: ""})


def _drop_mixtures(conversations: list[int]) -> None:
    """These hold everyone's words together."""
    for kind in (Summary, PromptPiece):
        kind.objects.filter(conversation__in=conversations).delete()
