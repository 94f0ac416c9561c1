"""Turns a due schedule into an ordinary turn, in the transaction that moves it on."""

from collections.abc import Collection
from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone, translation

from chat import chats, events, filters
from chat.channel import channels
from chat.chats import Place
from chat.models import Conversation, Message, Reason, Schedule, Turn, quick
from chat.turns import admission
from chat.turns.addenda import lateness
from chat.turns.arrival import decline

LATE_AFTER = timedelta(minutes=2)
BATCH = 100


def fire_due(bots: Collection[int]) -> None:
    """Only for bots that this process runs, so that what nobody could run is seen to be late."""
    due = Schedule.objects.filter(due_at__lte=timezone.now(), conversation__chat__bot__in=bots)
    # A task waits for staff to hand its conversation back, and then runs late.
    with_staff = Conversation.objects.filter(
        taken_at__isnull=False,
        chat=OuterRef("conversation__chat"),
        member=OuterRef("conversation__member"),
    )
    due = due.filter(Q(kind=Schedule.Kind.TEXT) | ~Exists(with_staff))
    for schedule in due.select_related("conversation__chat", "creator__person").order_by(
        "due_at", "pk"
    )[:BATCH]:
        _fire(schedule)


@transaction.atomic
def _fire(schedule: Schedule) -> None:
    chat, now, due = schedule.conversation.chat, timezone.now(), schedule.due_at
    chats.lock(chat.pk)
    conversation = _present(schedule.conversation)
    # From now, so that runs missed in downtime come as one.
    moved_on = {
        "due_at": next(schedule.runs_after(now), None),
        "last_run_at": now,
        "conversation": conversation,
    }
    if not (due and Schedule.objects.filter(pk=schedule.pk, due_at=due).update(**moved_on)):
        return
    place, is_prompt = chats.place_of(chat), schedule.kind == Schedule.Kind.PROMPT
    where = {"chat_id": chat.pk, "conversation_id": conversation.pk}
    turn = Turn(
        **where,
        bot_id=chat.bot_id,
        sender_id=schedule.creator_id,
        kind=Turn.Kind.SCHEDULE if is_prompt else Turn.Kind.REMINDER,
        assistant_id=place.assistant,
        late_since=due if now - due > LATE_AFTER else None,
    )
    if reason := _objection(schedule, place):
        decline(turn, reason)
    quick.insert(turn)
    # In a group, it must say whom it is for.
    is_personal = chat.is_group and not schedule.creator.is_console
    text = f"{schedule.creator.name}: {schedule.text}" if is_personal else schedule.text
    if not schedule.creator.is_console or is_prompt:
        text = f"⏰ {text}"
    with translation.override(schedule.creator.person.language or place.bot.spoken_language):
        text = "\n\n".join(
            filter(
                None,
                [text if is_prompt else filters.outgoing(chat.bot_id).mask(text), lateness(turn)],
            )
        )
    role = Message.Role.USER if is_prompt else Message.Role.ASSISTANT
    Message.objects.create(**where, turn=turn, root=turn, role=role, content=text)
    Conversation.objects.filter(pk=conversation.pk).update(active_at=now)
    events.announce(turn)


def _present(then: Conversation) -> Conversation:
    begun = {"starter_id": then.starter_id, "title": ""}
    return Conversation.objects.get_or_create(
        begun, chat=then.chat, member=then.member, is_current=True
    )[0]


def _objection(schedule: Schedule, place: Place) -> Reason | None:
    """By its creator's rights as they are now."""
    creator = schedule.creator
    user = creator.person.user
    if creator.is_console:
        may = user and user.has_perm("chat.add_schedule")
        reason = None if place.enabled else Reason.CHAT_OFF
    else:
        may = user.is_active if user else not channels[place.bot.channel].has_threads
        reason = admission.who_may_not(place, creator, is_bot=False)
    if admission.is_queue_full(place.chat.pk):
        reason = reason or Reason.QUEUE_FULL
    return reason if may else Reason.NOT_ALLOWED
