"""Reads a OneBot message, whether it comes as an array of segments or as a CQ string."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from chat.chat_models import AttachmentType, ChatRequest, Json
from chat.models import Chat
from chat.turns.envelope import Details, RemoteFile
from chat.turns.hearing import Incoming

CODE = re.compile(r"\[CQ:([\w.-]+)((?:,[^\[\]]*)?)\]")
ESCAPES = {"&#91;": "[", "&#93;": "]", "&#44;": ",", "&amp;": "&"}
MEDIA: dict[str, AttachmentType] = {
    "image": "image",
    "record": "audio",
    "video": "video",
    "file": "file",
}


@dataclass
class Content:
    text: str = ""
    files: list[RemoteFile] = field(default_factory=list)
    mentions_us: bool = False
    reply_to: str | None = None
    forward: str | None = None


def incoming(event: Json) -> Incoming | None:
    """Anything malformed raises, for the caller to record and skip."""
    me, user, sender = str(event["self_id"]), str(int(event["user_id"])), event.get("sender") or {}
    if user == me:
        return None
    # A temporary chat has a group_id too, but its answer must not go to the group.
    in_group = {"group": True, "private": False}[event["message_type"]]
    group = int(event["group_id"]) if in_group else None
    content = read(event["message"], me, group)
    quote_source = {"id": content.reply_to, "group": group} if content.reply_to else None
    details = Details(
        sender_name=name_of(sender),
        chat_title=str(event.get("group_name") or "") if in_group else name_of(sender),
        is_for_us=content.mentions_us,
        is_from_admin=in_group and sender.get("role") in ("owner", "admin"),
        quote_source={"forward": content.forward} if content.forward else quote_source,
        files=content.files,
        reply_ref={"id": str(event["message_id"])} if in_group else None,
    )
    sent_at = datetime.fromtimestamp(event["time"], UTC)
    request = ChatRequest(
        "qq", str(group or user), user, content.text, timestamp=sent_at, reply_to=content.reply_to
    )
    key = f"{me}:{event['message_id']}:{event['time']}"  # The id alone is a hash, and can repeat.
    return Incoming(request, key, Chat.Kind.GROUP if in_group else Chat.Kind.PRIVATE, "", details)


def name_of(sender: Json) -> str:
    return str(sender.get("card") or sender.get("nickname") or "")


def read(message: Any, me: str, group: int | None = None) -> Content:
    content, pieces = Content(), []
    for segment in parse_cq(message) if isinstance(message, str) else message:
        kind, data = segment["type"], segment.get("data") or {}
        if kind == "text":
            pieces.append(str(data.get("text", "")))
        elif kind == "at" and str(data["qq"]) == me:
            content.mentions_us = True
        elif kind == "at":
            pieces.append("@" + str(data.get("name") or data["qq"]).removeprefix("@"))
        elif kind == "reply":
            content.reply_to = str(data["id"])
        elif kind in MEDIA:
            content.files.append(_file(kind, data, group))
        else:
            content.forward = str(data["id"]) if kind == "forward" else content.forward
            pieces.append(_stand_in(kind, data))
    content.text = "".join(pieces).strip()
    return content


def parse_cq(text: str) -> list[Json]:
    segments: list[Json] = []
    pieces = CODE.split(text)  # text, then for each code: its type, its pairs, the text after it
    for index in range(0, len(pieces), 3):
        if pieces[index]:
            segments.append({"type": "text", "data": {"text": _unescape(pieces[index])}})
        if index + 1 < len(pieces):
            pairs = (pair.partition("=") for pair in pieces[index + 2].split(",")[1:])
            data = {name: _unescape(value) for name, _equals, value in pairs}
            segments.append({"type": pieces[index + 1], "data": data})
    return segments


def _unescape(text: str) -> str:
    return re.sub("|".join(ESCAPES), lambda found: ESCAPES[found[0]], text)


def _file(kind: str, data: Json, group: int | None) -> RemoteFile:
    handle, size = str(data.get("file") or ""), str(data.get("file_size") or "")
    is_link = handle.startswith(("http://", "https://"))  # Lagrange puts it here.
    source = {
        "segment": kind,
        "url": str(data.get("url") or (handle if is_link else "")),
        "file": handle,
        "file_id": str(data.get("file_id") or ""),
        "group": group,
    }
    name = str(data.get("name") or ("" if is_link else handle) or kind)
    return RemoteFile(MEDIA[kind], source, name, size=int(size) if size.isdecimal() else 0)


def _stand_in(kind: str, data: Json) -> str:
    if kind == "json":  # a share card
        with suppress(ValueError, KeyError, TypeError, RecursionError):
            return f"[card: {json.loads(data['data'])['prompt']}]"
    return f"[{kind}]"
