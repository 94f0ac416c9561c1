"""Anthropic's Messages API: the request. `anthropic_events` reads the answer."""

import base64
import json
import re

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from chat.chat_models import Json
from chat.models import LanguageModel, Provider
from chat.providers.anthropic_events import EventsReader
from chat.providers.base import Entry, Prompt, Reply, reply_tokens
from chat.providers.deadlines import deadlines
from chat.providers.http import HttpProtocol, parse_event
from chat.providers.loose import dict_of
from chat.providers.sse import events_of

CACHED = {"cache_control": {"type": "ephemeral"}}
LEAST_THINKING = 1024
# Up to the 4.5 models, thinking is given a budget. Later ones decide for themselves.
TAKES_A_BUDGET = re.compile(r"claude-3|-4(-[015])?(-\d{8})?$")


class Anthropic(HttpProtocol):
    name = "anthropic"
    label = "Anthropic"
    usual_url = "https://api.anthropic.com"

    @classmethod
    def defaults(cls, model_name: str) -> Json:
        return {"context_window": 200_000, "output_cap": 8192, "sees_images": True}

    @classmethod
    def check_model(cls, model: LanguageModel) -> None:
        if (model.temperature or 0) > 1:
            raise ValidationError(_("Anthropic's temperature is at most 1."))
        if model.thinking and reply_tokens(model) < 2 * LEAST_THINKING:
            raise ValidationError(_("Thinking needs an output cap of at least 2048."))

    def headers(self, provider: Provider) -> dict[str, str]:
        return {"x-api-key": provider.key, "anthropic-version": "2023-06-01"}

    async def complete(self, model: LanguageModel, prompt: Prompt, reply: Reply) -> None:
        provider, reader = model.provider, EventsReader(reply)
        async with (
            deadlines(provider, reply) as heard,
            self.request(
                provider, _url(provider, "messages"), request_body(model, prompt), reply
            ) as response,
        ):
            async for data in events_of(response):
                reader.read(dict_of(parse_event(data)))
                heard()
                if reply.is_runaway:
                    reply.finish_reason = "length"
                    break
        reader.finish()

    async def list_models(self, provider: Provider) -> list[str]:
        return await self.fetch_model_ids(provider, _url(provider, "models?limit=1000"))


def request_body(model: LanguageModel, prompt: Prompt) -> Json:
    body: Json = {"model": model.name, "max_tokens": reply_tokens(model), "stream": True}
    body["messages"] = messages = _messages(prompt.entries)
    # One mark after the system prompt and tools, and one at the end for the next turn to find.
    messages[-1]["content"][-1] |= CACHED
    if prompt.system:
        body["system"] = [{"type": "text", "text": prompt.system, **CACHED}]
    if prompt.tools:
        body["tools"] = [
            {
                "name": tool["name"],
                "description": tool["description"],
                "input_schema": tool["parameters"],
            }
            for tool in prompt.tools
        ]
    if model.thinking and _may_think(prompt.entries):
        budget = {"type": "enabled", "budget_tokens": max(body["max_tokens"] // 2, LEAST_THINKING)}
        body["thinking"] = budget if TAKES_A_BUDGET.search(model.name) else {"type": "adaptive"}
    else:  # Thinking rules both of these out.
        sampling = {"temperature": model.temperature, "top_p": model.top_p}
        body |= {name: value for name, value in sampling.items() if value is not None}
        body |= {} if model.thinking is None else {"thinking": {"type": "disabled"}}
    return body | dict(model.extra_request)


def _url(provider: Provider, path: str) -> str:
    return (
        f"{provider.base_url.rstrip('/').removesuffix('/messages').removesuffix('/v1')}/v1/{path}"
    )


def _may_think(entries: list[Entry]) -> bool:
    """Not in a tool loop that another model began: it would have to open with our own thinking."""
    asked = max(index for index, entry in enumerate(entries) if entry.role == "user")
    return all((entry.extras or {}).get("thinking") for entry in entries[asked + 1 : asked + 2])


def _messages(entries: list[Entry]) -> list[Json]:
    messages: list[Json] = []
    for entry in entries:
        role = "assistant" if entry.role == "assistant" else "user"
        if not messages or messages[-1]["role"] != role:  # One round's results share a message.
            messages.append({"role": role, "content": []})
        messages[-1]["content"] += _blocks(entry)
    return messages


def _blocks(entry: Entry) -> list[Json]:
    if entry.role == "tool":
        result = {
            "type": "tool_result",
            "tool_use_id": _id(entry.tool_call_id),
            "content": entry.text,
        }
        return [result | {"is_error": entry.is_error}]
    blocks: list[Json] = list((entry.extras or {}).get("thinking", []))  # unchanged, signatures too
    for jpeg in entry.images:
        source = {
            "type": "base64",
            "media_type": "image/jpeg",
            "data": base64.b64encode(jpeg).decode(),
        }
        blocks.append({"type": "image", "source": source})
    if entry.text.strip():
        blocks.append({"type": "text", "text": entry.text})
    for call in entry.tool_requests:
        use = {"type": "tool_use", "id": _id(call.id), "name": call.name}
        blocks.append(use | {"input": json.loads(call.arguments)})
    return blocks


def _id(given: str) -> str:
    """Another provider's id, such as functions.f:0, may have characters that are refused here."""
    return re.sub(r"[^A-Za-z0-9_-]", lambda found: f"_{ord(found[0]):x}", given)
