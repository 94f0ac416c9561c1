"""AstrBot's conversations, each in the chat where it will go on."""

import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from typing import Any

from django.utils import timezone
from django.utils.translation import gettext as _

from channels_app.astrbot.ledger import Ledger
from channels_app.astrbot.source import Source
from channels_app.built_in import Web
from chat import catalog, people
from chat.channel import channels
from chat.chat_models import Json
from chat.first_rows import default_assistant, unused_name
from chat.models import Assistant, Bot, Chat, Conversation
from chat.text import one_line, storable
from chat.turns.seeding import seed

CHANNELS = {
    "aiocqhttp": "onebot",
    "telegram": "telegram",
    "qq_official": "qq_official",
    "qq_official_webhook": "qq_official",
}
PERSONA = re.compile(r'"persona_id":\s*("(?:[^"\\]|\\.)+")')


def bring(source: Source, ledger: Ledger) -> None:
    kinds = {each.get("id"): each.get("type") for each in source.entries("platform")}
    selected = " ".join(
        str(row.get("value"))
        for row in source.rows("preferences")
        if row.get("key") == "sel_conv_id"
    )
    current = set(selected.split('"'))
    usual = source.setting("agent_runner", "config", "persona", "persona_id") or source.setting(
        "provider_settings", "default_personality"
    )
    overrides = {
        row.get("scope_id"): row.get("value")
        for row in source.rows("preferences")
        if row.get("key") == "session_service_config"
    }
    for row in source.rows("conversations"):
        forced = PERSONA.search(str(overrides.get(row.get("user_id"))))
        row["persona_id"] = json.loads(forced[1]) if forced else row.get("persona_id") or usual
        platform = str(row.get("platform_id"))
        if platform == "webchat":
            bot: Bot | None = catalog.current().built_in_bot(Web.name)
        elif channel := CHANNELS.get(kinds.get(platform) or platform):
            is_only = [CHANNELS.get(each or "") for each in kinds.values()].count(channel) < 2
            bot = ledger.once(Bot, platform, partial(_bot, platform, channel, is_only, ledger))
        else:
            bot = None
        if bot is None:
            ledger.leave_out(
                _("A conversation on %(name)s, for which nbot has no bot.") % {"name": platform}
            )
        else:
            name = row.get("conversation_id")
            ledger.once(
                Conversation, name, partial(_conversation, row, bot, name in current, ledger)
            )


def _bot(platform: str, channel: str, is_only: bool, ledger: Ledger) -> Bot:
    """Two programs on one account would both answer, so a new bot is paused and has no token."""
    if is_only and len(ours := Bot.objects.filter(channel=channel)) == 1:
        return ours[0]
    name = unused_name(Bot, storable(platform)[:90])
    ledger.leave_out(
        _("%(name)s: its credentials. Enter them in the admin, and enable it.") % {"name": name}
    )
    language = channels[channel].usual_language
    return Bot.objects.create(
        name=name, channel=channel, assistant=default_assistant(), enabled=False, language=language
    )


def _conversation(row: Json, bot: Bot, is_selected: bool, ledger: Ledger) -> Conversation:
    _platform, kind, session = storable(row["user_id"]).split(":", 2)
    address, _hash, topic = session[:200].partition("#")
    is_group, who = kind == "GroupMessage", address
    if is_group:  # With a session for each member, it is "member_group". Who spoke is not recorded.
        address, who = address.rpartition("_")[2], "astrbot"
    if bot.channel == Web.name:  # Nobody here owns it, so it is seen in the admin alone.
        address, who, topic = "astrbot", "astrbot", str(row["conversation_id"])[:200]
    chat, _new = Chat.objects.get_or_create(
        bot=bot,
        kind=Chat.Kind.GROUP if is_group else Chat.Kind.PRIVATE,
        address=address,
        topic=topic,
    )
    said = list(_said(json.loads(row.get("content") or "[]") or [], ledger))
    is_current = is_selected and not chat.conversations.filter(is_current=True, member=0).exists()
    if is_current and not chat.assistant_id:
        chat.assistant = ledger.find(Assistant, row.get("persona_id"))
        chat.save(update_fields=["assistant"])
    conversation = Conversation.objects.create(
        chat=chat,
        starter=people.stored(bot.channel, who, who),
        title=one_line(storable(row.get("title") or (said[0][1] if said else "")), 60),
        is_current=is_current,
        created_at=_moment(row.get("created_at")),
        active_at=_moment(row.get("updated_at")),
    )
    seed(conversation, said, conversation.active_at)
    return conversation


def _said(messages: list[Json], ledger: Ledger) -> Iterator[tuple[str, str]]:
    for message in messages:
        role, content = message["role"], message.get("content") or ""
        if role not in ("user", "assistant", "tool"):  # a system prompt, or a checkpoint
            continue
        parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
        if role == "tool":
            ledger.leave_out(_("A tool call in a conversation."))
        if any(part.get("type") not in ("text", "think") for part in parts):
            ledger.leave_out(_("An image or a file in a conversation."))
        if role in ("user", "assistant"):
            texts = (part["text"] for part in parts if part.get("type") == "text")
            yield (
                role,
                "\n".join(text for text in texts if not text.startswith("<system_reminder>")),
            )


def _moment(stored: Any) -> datetime:
    moment = datetime.fromisoformat(stored) if stored else timezone.now()
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
