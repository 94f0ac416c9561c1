"""Pausing the assistant in a conversation, answering by hand, and handing back."""

from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from chat import audit, catalog, chats, events, people
from chat.models import AuditEntry, Conversation, Identity, Message, Reason, Turn
from chat.refusals import Refused
from chat.takeover import staff_chat
from chat.turns import actions, speaking
from chat.turns.history import STAFF

Action = AuditEntry.Action


def with_staff() -> QuerySet[Conversation]:
    return Conversation.objects.filter(taken_at__isnull=False)


@transaction.atomic
def ask(conversation: Conversation, asker: str, why: str) -> None:
    """The customer wants a person. The answer that is being written may finish."""
    if _pause(conversation):
        staff_chat.call_for_help(conversation, asker, why)
        _leave_queued_to_staff(conversation)


@transaction.atomic
def take_over(conversation: Conversation, staff: Identity) -> None:
    if not conversation.is_current:
        raise Refused("ended", _("This conversation has ended. Open the chat's latest one."))
    _pause(conversation)
    taken = Conversation.objects.filter(pk=conversation.pk)
    if taken.exclude(taken_by=staff.name).update(taken_by=staff.name):
        audit.record(staff, Action.TAKE_OVER, conversation)
    taken.update(staff_idle_since=timezone.now())
    _leave_queued_to_staff(conversation)
    actions.halt(conversation)


@transaction.atomic
def answer(conversation: Conversation, text: str, staff: Identity, key: str = "") -> None:
    """Takes over too. With the same `key` again, it does nothing."""
    chats.lock(conversation.chat_id)
    if not Message.objects.filter(chat=conversation.chat_id, key=key).exists():
        take_over(conversation, staff)
        speaking.say(conversation, text, staff, STAFF, key=key)
        audit.record(staff, Action.ANSWER, conversation)


@transaction.atomic
def hand_back(conversation: Conversation, staff: Identity | None = None) -> None:
    """If staff never spoke, the assistant answers what the customer has said meanwhile."""
    chats.lock(conversation.chat_id)
    if (taken := with_staff().filter(pk=conversation.pk).first()) is None:
        return
    release(taken, staff)
    since = taken.turns.filter(changed_at__gte=taken.taken_at).order_by("pk")
    has_spoken = since.filter(kind=Turn.Kind.STAFF).exists()
    if has_spoken or not taken.taken_by:  # Otherwise the customer never knew.
        with translation.override(catalog.bot(taken.chat.bot_id).spoken_language):
            text = (
                _("The assistant is back.")
                if has_spoken
                else _("Sorry, nobody was free to answer. The assistant is back.")
            )
        speaking.say(taken, text, staff or people.in_console(), role=Message.Role.NOTICE)
    if not has_spoken and (unanswered := since.filter(status=Turn.Status.HANDED).last()):
        actions.retry(unanswered)


def release(conversation: Conversation, staff: Identity | None = None) -> None:
    """End a takeover with no word to the customer."""
    free = {"taken_at": None, "staff_idle_since": None, "taken_by": ""}
    if with_staff().filter(pk=conversation.pk).update(**free):
        audit.record(staff or "nbot", Action.HAND_BACK, conversation)
        staff_chat.say_handed_back(conversation)


def hand_back_idle() -> None:
    for conversation in with_staff().select_related("chat"):
        minutes = catalog.bot(conversation.chat.bot_id).idle_minutes
        idle = with_staff().filter(
            pk=conversation.pk, staff_idle_since__lt=timezone.now() - timedelta(minutes=minutes)
        )
        if idle.exists():
            with transaction.atomic():
                chats.lock(conversation.chat_id)
                if idle.exists():  # Staff may have spoken meanwhile.
                    hand_back(conversation)


def _pause(conversation: Conversation) -> bool:
    """False if it was paused already."""
    chats.lock(conversation.chat_id)
    now, free = timezone.now(), Conversation.objects.filter(pk=conversation.pk, taken_at=None)
    return bool(free.update(taken_at=now, staff_idle_since=now))


def _leave_queued_to_staff(conversation: Conversation) -> None:
    queued = Turn.objects.open().filter(conversation=conversation, status=Turn.Status.QUEUED)
    now = timezone.now()
    for turn in queued.exclude(kind__in=Turn.NEED_NO_MODEL).order_by("pk"):
        left = {"status": Turn.Status.HANDED, "reason": Reason.WITH_STAFF, "needs_fetch": False}
        if queued.filter(pk=turn.pk).update(**left, ended_at=now, changed_at=now):
            vars(turn).update(left)
            events.announce(turn)
