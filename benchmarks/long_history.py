from datetime import timedelta

from django.utils import timezone

from chat.models import Message, Summary, Turn


def fill(person: int, messages: int) -> None:
    """Add yesterday's exchanges to a person's conversation, with a summary for every ten."""
    like = Turn.objects.filter(sender__external_id=str(person)).latest("pk")
    then = timezone.now() - timedelta(days=1)
    where = {"chat_id": like.chat_id, "conversation_id": like.conversation_id}
    past = {
        "status": "answered",
        "sent_at": then,
        "ended_at": then,
        "changed_at": then,
        "totalled": True,
    }
    turns = Turn.objects.bulk_create(
        Turn(**where, **past, bot_id=like.bot_id, sender_id=like.sender_id)
        for _ in range(messages // 2)
    )
    Message.objects.bulk_create(
        Message(
            **where,
            turn_id=turn.pk,
            root_id=turn.pk,
            role=role,
            content="word " * 20,
            is_indexed=True,
        )
        for turn in turns
        for role in ("user", "assistant")
    )
    Summary.objects.bulk_create(
        Summary(conversation_id=like.conversation_id, last_root=turn.pk, text="word " * 20)
        for turn in turns[9:-10:10]
    )
