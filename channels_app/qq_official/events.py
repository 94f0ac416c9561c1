"""Reads QQ's message events. Anything malformed raises, for the caller to record and skip."""

import re
from datetime import datetime

from chat import files
from chat.chat_models import ChatRequest, Json
from chat.models import Chat
from chat.turns.envelope import Details, RemoteFile
from chat.turns.hearing import Incoming

MESSAGES = ("C2C_MESSAGE_CREATE", "GROUP_AT_MESSAGE_CREATE", "GROUP_MESSAGE_CREATE")
HARMLESS = ("FRIEND_", "GROUP_ADD_", "GROUP_DEL_", "GROUP_MSG_", "C2C_MSG_", "GROUP_MEMBER_")
FACE = re.compile(r"<faceType=[^>]*>")


def incoming(kind: str, event: Json) -> Incoming | None:
    if kind not in MESSAGES:
        if kind.startswith(HARMLESS):
            return None
        raise ValueError("An event of an unknown kind")
    in_group, author = kind != "C2C_MESSAGE_CREATE", event["author"]
    sender = author["member_openid" if in_group else "user_openid"]
    # An @everyone is marked as "you" too.
    ours = [m for m in event.get("mentions") or [] if m.get("is_you") and m.get("scope") != "all"]
    text = FACE.sub("[face]", event.get("content") or "")
    for mention in ours:
        text = re.sub(rf"<@!?{re.escape(str(mention.get('id')))}>", "", text)
    attachments = event.get("attachments") or []
    scene = dict(
        pair.partition("=")[::2] for pair in (event.get("message_scene") or {}).get("ext") or []
    )
    quoted_id = scene.get("ref_msg_idx")
    elements = event.get("msg_elements") or []
    quoted: Json = next((e for e in elements if quoted_id and e.get("msg_idx") == quoted_id), {})
    sent_at = datetime.fromisoformat(event["timestamp"]).astimezone()
    details = Details(
        sender_name=author.get("username") or "",
        is_for_us=kind == "GROUP_AT_MESSAGE_CREATE" or bool(ours),
        is_from_bot=bool(author.get("bot")),
        is_from_admin=author.get("member_role") in ("owner", "admin"),
        quote=quoted.get("content") or "",
        files=[_file(each) for each in attachments + (quoted.get("attachments") or [])],
        reply_ref={"id": event["id"], "at": sent_at.timestamp()},
    )
    address = event["group_openid"] if in_group else sender
    request = ChatRequest(
        "qq", address, sender, text.strip(), timestamp=sent_at, reply_to=quoted_id
    )
    return Incoming(
        request, event["id"][-200:], Chat.Kind.GROUP if in_group else Chat.Kind.PRIVATE, "", details
    )


def _file(attachment: Json) -> RemoteFile:
    mime_type = attachment.get("content_type") or ""
    kind = "audio" if mime_type == "voice" else files.type_of(mime_type)
    url = attachment.get("voice_wav_url") or attachment["url"]
    url = url if "://" in url else f"https://{url.lstrip('/')}"
    name, size = attachment.get("filename") or "", int(attachment.get("size") or 0)
    return RemoteFile(
        kind,
        {"url": url, "is_media": kind != "file"},
        name,
        mime_type,
        size,
        attachment.get("asr_refer_text") or "",
    )
