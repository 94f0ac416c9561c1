"""Keeps others from adding rows to what is being deleted, which on PostgreSQL would fail."""

from django.db.models import Q, QuerySet

from chat import chats
from chat.database import lock
from chat.models import Turn
from chat.search import messages
from chat.usage import totals


def hold_still(turns: QuerySet[Turn], chat: int) -> None:
    """First in the transaction that deletes these turns, since writers lock in this order too."""
    lock(totals.LOCK)
    lock(messages.LOCK)
    chats.lock(chat)
    with_their_followers = Turn.objects.filter(Q(pk__in=turns) | Q(root__in=turns))
    list(with_their_followers.select_for_update().order_by("pk").values("pk"))
