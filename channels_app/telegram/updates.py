"""Reads Telegram's updates. Anything malformed raises, for the caller to record and skip."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime

from django.utils import timezone

from chat.chat_models import AttachmentType, ChatRequest, Json
from chat.models import Chat
from chat.turns.envelope import Details, RemoteFile
from chat.turns.hearing import Incoming

WANTED = ["message", "edited_message", "callback_query", "stopped_message_generation"]
# Asked for by an earlier owner of the token, and queued before our list took effect.
HARMLESS = {"my_chat_member", "chat_member", "channel_post", "edited_channel_post"}
MEDIA: dict[str, AttachmentType] = {
    "voice": "audio",
    "audio": "audio",
    "video": "video",
    "video_note": "video",
    "animation": "video",  # before document, which an animation also sets
    "document": "file",
}
UNREADABLE = ("contact", "poll", "dice", "story", "game", "rich_message", "checklist")
BUTTON = re.compile(r"(continue|retry|approve|deny):(\d{1,18})")


@dataclass(frozen=True)
class Me:
    id: str
    username: str

    def key(self, chat: object, message: object) -> str:
        """A message's id is unique only for one bot in one chat."""
        return f"{self.id}:{chat}:{message}"


def read(update: Json, me: Me) -> Incoming | None:
    if "location" in (update.get("edited_message") or {}):
        return None  # A live location is "edited" each time its owner moves.
    if message := update.get("message") or update.get("edited_message"):
        return _message(message, me, update["update_id"] if "edited_message" in update else None)
    if press := update.get("callback_query"):
        button, on = BUTTON.fullmatch(press.get("data", "")), press.get("message")
        if not button or not on:
            return None
        return _command(button[1], int(button[2]), on, press["from"], f"press:{press['id']}")
    if stop := update.get("stopped_message_generation"):
        where = stop | {"is_topic_message": "message_thread_id" in stop}
        return _command("stop", None, where, stop["chat"], f"stop:{me.id}:{update['update_id']}")
    if HARMLESS & update.keys():
        return None
    raise ValueError("An update of an unknown kind")


def move_of(update: Json) -> tuple[str, str] | None:
    """A group's old and new id, if this is the news of its becoming a supergroup."""
    message = update.get("message") or {}
    if new := message.get("migrate_to_chat_id"):
        return str(message["chat"]["id"]), str(new)
    if old := message.get("migrate_from_chat_id"):
        return str(old), str(message["chat"]["id"])
    return None


def _message(message: Json, me: Me, edit_number: int | None) -> Incoming | None:
    chat, sender = message["chat"], _sender(message)
    text, mentions_us = _text(message, me)
    files = _files(message)
    if text is None or not (text or files or mentions_us) or message.get("is_automatic_forward"):
        return None  # another bot's command, a service message, or a linked channel's post
    quoted = message.get("reply_to_message") or {}
    if "forum_topic_created" in quoted:  # Every message of a topic "replies" to its opening.
        quoted = {}
    key = me.key(chat["id"], message["message_id"])
    details = Details(
        sender_name=_name(sender),
        chat_title=_name(chat),
        is_for_us=mentions_us or str(quoted.get("from", {}).get("id")) == me.id,
        is_from_bot=bool(sender.get("is_bot")),
        is_from_admin=sender["id"] == chat["id"],  # An anonymous admin writes as the group.
        quote=_quote(message, quoted),
        files=files + _files(quoted),
        album=str(message.get("media_group_id", "")),
        edits="" if edit_number is None else key,
        reply_ref={"message_id": message["message_id"]},
    )
    request = ChatRequest(
        "telegram",
        str(int(chat["id"])),
        str(int(sender["id"])),
        text,
        timestamp=datetime.fromtimestamp(message.get("edit_date") or message["date"], UTC),
        reply_to=me.key(chat["id"], quoted["message_id"]) if quoted else None,
    )
    version = key if edit_number is None else f"{key}:{edit_number}"
    return Incoming(request, version, _kind(chat), _topic(message), details)


def _command(name: str, turn: int | None, where: Json, sender: Json, key: str) -> Incoming:
    chat = where["chat"]
    request = ChatRequest(
        "telegram",
        str(int(chat["id"])),
        str(int(sender["id"])),
        f"/{name}",
        timestamp=timezone.now(),
    )
    details = Details(sender_name=_name(sender), is_for_us=True, about_turn=turn)
    return Incoming(request, key, _kind(chat), _topic(where), details)


def _kind(chat: Json) -> str:
    return Chat.Kind.PRIVATE if chat["type"] == "private" else Chat.Kind.GROUP


def _topic(message: Json) -> str:
    """Outside a topic, message_thread_id is only the root of a chain of replies."""
    return str(message["message_thread_id"]) if message.get("is_topic_message") else ""


def _sender(message: Json) -> Json:
    """With a sender_chat, `from` is a placeholder that many people share."""
    sender: Json = message.get("sender_chat") or message["from"]
    return sender


def _name(who: Json) -> str:
    return str(
        who.get("title") or f"{who.get('first_name', '')} {who.get('last_name', '')}".strip()
    )


def _text(message: Json, me: Me) -> tuple[str | None, bool]:
    """The text without our name, and whether that was in it. None for another bot's command."""
    text: str = message.get("text") or message.get("caption") or ""
    units = text.encode("utf-16-le", "surrogatepass")
    entities = message.get("entities") or message.get("caption_entities") or []
    ours, mentions_us = f"@{me.username}".lower(), False
    for entity in sorted(entities, key=lambda each: -each["offset"]):
        start, end = 2 * entity["offset"], 2 * (entity["offset"] + entity["length"])
        covered, kind = units[start:end].decode("utf-16-le", "replace"), entity["type"]
        if kind == "bot_command" and start == 0 and "@" in covered:
            if not covered.lower().endswith(ours):
                return None, False
            mentions_us, covered = True, covered.partition("@")[0]
        elif (kind == "mention" and covered.lower() == ours) or (
            kind == "text_mention" and str(entity["user"]["id"]) == me.id
        ):
            mentions_us, covered = True, ""
        elif kind == "text_link":
            covered = f"{covered} ({entity['url']})"
        else:
            continue
        units = units[:start] + covered.encode("utf-16-le") + units[end:]
    return units.decode("utf-16-le", "replace").strip() or _stand_in(message), mentions_us


def _stand_in(message: Json) -> str:
    if "sticker" in message:
        return f"[sticker {message['sticker'].get('emoji', '')}]"
    if place := message.get("location"):
        return f"[location {place['latitude']}, {place['longitude']}]"
    return next((f"[{kind}]" for kind in UNREADABLE if kind in message), "")


def _quote(message: Json, quoted: Json) -> str:
    text = message.get("quote", {}).get("text") or quoted.get("text") or quoted.get("caption") or ""
    return f"{_name(_sender(quoted))}: {text}" if quoted and text else str(text)


def _files(message: Json) -> list[RemoteFile]:
    def remote(kind: AttachmentType, file: Json, name: str = "") -> list[RemoteFile]:
        mime_type = file.get("mime_type", "")
        kind = "image" if mime_type.startswith("image/") else kind
        source = {"file_id": file["file_id"]}
        return [
            RemoteFile(
                kind, source, file.get("file_name", name), mime_type, file.get("file_size", 0)
            )
        ]

    if sizes := message.get("photo"):
        return remote(
            "image", max(sizes, key=lambda size: size["width"] * size["height"]), "photo.jpg"
        )
    if (sticker := message.get("sticker")) and not (sticker["is_animated"] or sticker["is_video"]):
        return remote("image", sticker, "sticker.webp")
    return next(
        (remote(kind, message[name], name) for name, kind in MEDIA.items() if name in message), []
    )
