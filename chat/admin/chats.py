"""Platforms' chats: their own settings, and approving who may talk."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from chat import catalog
from chat.admin.base import LargeTableAdmin, link
from chat.channel import channels
from chat.models import Chat, Reason, Turn
from chat.turns import actions

AS_THE_BOT = _("As its bot says")


class ChatForm(forms.ModelForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for field in self.fields.values():
            if isinstance(field, forms.NullBooleanField):
                field.widget.choices = [("unknown", AS_THE_BOT), *field.widget.choices[1:]]
            elif isinstance(field, forms.ModelChoiceField):
                field.empty_label = AS_THE_BOT
            elif not field.required:
                field.widget.attrs["placeholder"] = AS_THE_BOT


@admin.register(Chat)
class ChatAdmin(LargeTableAdmin):
    form = ChatForm
    list_display = ["__str__", "kind", "address", "bot", "approval", "assistant"]
    list_select_related = ["bot", "assistant"]
    list_filter = ["approval", "kind", "bot"]
    search_fields = ["title", "=address"]
    readonly_fields = ["bot", "kind", "address", "topic", "transcripts"]
    actions = ["approve", "refuse"]

    def get_queryset(self, request: HttpRequest) -> Any:
        platforms = [name for name, channel in channels.items() if channel.sends]
        return super().get_queryset(request).filter(bot__channel__in=platforms)

    def get_fieldsets(self, request: HttpRequest, obj: Chat | None = None) -> Any:
        is_topic, is_group = obj and obj.topic, obj and obj.is_group
        facts = ["bot", "kind", "address", "topic" if is_topic else "approval", "transcripts"]
        own = ["enabled", "assistant"]
        own += ["wake_words", "context_lines", "history_per_member"] if is_group else []
        joining = ["join_percent", "join_cooldown_minutes", "joins_a_day"] if is_group else []
        note = _("These outlast /new. A topic follows its group, and the group its bot.")
        return [
            (None, {"fields": facts}),
            (_("In this chat"), {"fields": own, "description": note}),
            *([] if is_topic else [(_("As a companion"), {"fields": [*joining, "paces_answers"]})]),
        ]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    @admin.display(description=_("conversations"))
    def transcripts(self, chat: Chat) -> str:
        url = reverse("admin:chat_conversation_changelist", query={"chat": chat.pk})
        return link(url, chat.conversations.count())

    @admin.action(description=_("Approve, and answer the waiting message"), permissions=["change"])
    def approve(self, request: HttpRequest, queryset: QuerySet[Chat]) -> None:
        for chat in self._decide(request, queryset, Chat.Approval.APPROVED):
            turns = Turn.objects.filter(chat__bot_id=chat.bot_id, chat__kind=chat.kind)
            latest = (
                turns.filter(chat__address=chat.address, kind=Turn.Kind.MESSAGE)
                .order_by("pk")
                .last()
            )
            if latest and latest.reason == Reason.UNAPPROVED:
                actions.retry(latest)

    @admin.action(description=_("Refuse"), permissions=["change"])
    def refuse(self, request: HttpRequest, queryset: QuerySet[Chat]) -> None:
        self._decide(request, queryset, Chat.Approval.REFUSED)

    def _decide(self, request: HttpRequest, queryset: QuerySet[Chat], approval: str) -> list[Chat]:
        chosen = list(queryset)
        for chat in chosen:  # A topic's approval is its group's.
            whole = Chat.objects.filter(
                bot_id=chat.bot_id, kind=chat.kind, address=chat.address, topic=""
            )
            whole.update(approval=approval)
        catalog.edited()
        self.message_user(request, gettext("Changed: %(count)d") % {"count": len(chosen)})
        return chosen
