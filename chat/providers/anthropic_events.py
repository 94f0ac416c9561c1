"""Builds a reply from the events of an Anthropic stream."""

import json

from chat.chat_models import Json
from chat.models import Reason
from chat.providers.base import ModelError, Reply, ToolRequest, Usage
from chat.providers.failures import failure
from chat.providers.loose import count_in, dict_of, text_of

STATUS_OF = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "permission_error": 403,
    "not_found_error": 404,
}
CUT_SHORT = ("max_tokens", "model_context_window_exceeded", "pause_turn")


class EventsReader:
    def __init__(self, reply: Reply) -> None:
        self.reply = reply
        self._usage: Json = {}
        self._block: Json = {}  # Blocks stream one after another.
        self._thinking: list[Json] = []
        self._calls: list[ToolRequest] = []

    def read(self, event: Json) -> None:
        reply, delta = self.reply, dict_of(event.get("delta"))
        match event.get("type"):
            case "error":
                raise failure(
                    STATUS_OF.get(text_of(dict_of(event.get("error")).get("type")), 200), event
                )
            case "message_start":
                message = dict_of(event.get("message"))
                reply.response_id = text_of(message.get("id"))
                reply.served_model = text_of(message.get("model"))
                self._count(dict_of(message.get("usage")))
            case "content_block_start":
                self._begin(dict_of(event.get("content_block")))
            case "content_block_delta":
                self._extend(delta)
            case "message_delta":
                reason = text_of(delta.get("stop_reason"))
                reply.finish_reason = "length" if reason in CUT_SHORT else reason
                self._count(dict_of(event.get("usage")))
                reply.is_usage_partial = False

    def finish(self) -> None:
        reply = self.reply
        if not reply.finish_reason:
            raise ModelError(Reason.CUT, "The stream ended with no stop reason.")
        if reply.finish_reason == "refusal":
            raise ModelError(Reason.MODERATED, "The stop reason was refusal.")
        if reply.finish_reason != "length":
            reply.tool_requests = self._calls
        if signed := [each for each in self._thinking if each.get("signature") or each.get("data")]:
            reply.extras["thinking"] = signed

    def _begin(self, block: Json) -> None:
        self._block = block
        if block.get("type") in ("thinking", "redacted_thinking"):
            self._thinking.append(block)
        elif block.get("type") == "tool_use":
            call = self.reply.new_tool_request(len(self._calls), text_of(block.get("id")))
            call.name = text_of(block.get("name"))
            call.arguments = json.dumps(block["input"]) if block.get("input") else ""
            self._calls.append(call)
        if text := text_of(block.get("text")):
            self.reply.add_text(text)
        self.reply.grew(1)

    def _extend(self, delta: Json) -> None:
        reply, block = self.reply, self._block
        if text := text_of(delta.get("text")):
            reply.add_text(text)
        if thinking := text_of(delta.get("thinking")):
            reply.add_reasoning(thinking)
        for name in delta.keys() & {"thinking", "signature"}:
            block[name] = text_of(block.get(name)) + text_of(delta[name])
        if block.get("type") == "tool_use":
            self._calls[-1].arguments += (piece := text_of(delta.get("partial_json")))
            reply.grew(len(piece))

    def _count(self, usage: Json) -> None:
        self._usage |= {name: value for name, value in usage.items() if value is not None}
        fresh, read, written, output = (
            count_in(self._usage, f"{name}_tokens")
            for name in ("input", "cache_read_input", "cache_creation_input", "output")
        )
        if total := fresh + read + written:  # Here input_tokens leaves out what touched the cache.
            self.reply.usage = Usage(total, output, read, cache_written=written)
            self.reply.is_usage_partial = True  # The output is counted only at the end.
