"""Builds a reply from Chat Completions chunks, in which any field may be missing or null."""

import json
import uuid
from typing import Any

from chat.chat_models import Json
from chat.models import Reason
from chat.providers.base import ModelError, Reply, ToolRequest, Usage
from chat.providers.failures import failure
from chat.providers.http import parse_event
from chat.providers.loose import count_in, dict_of, dicts_of, text_of

FAILED_ENDINGS = {
    "content_filter": Reason.MODERATED,
    "sensitive": Reason.MODERATED,
    "error": Reason.CUT,
    "aborted": Reason.CUT,
    "insufficient_system_resource": Reason.BUSY,
}


class ChunkReader:
    def __init__(self, reply: Reply) -> None:
        self.reply = reply
        self.ended = False
        self._calls: list[ToolRequest] = []
        self._by_index: dict[int, ToolRequest] = {}

    def read_event(self, data: bytes) -> None:
        if self.ended or not data:
            return
        if data == b"[DONE]":
            self.ended = True
            return
        chunk = parse_event(data)
        self.read(dict_of(chunk[0] if isinstance(chunk, list) and chunk else chunk))

    def read(self, chunk: Json) -> None:
        reply = self.reply
        if usage := chunk.get("usage"):
            reply.usage = _usage(dict_of(usage)) or reply.usage
        if chunk.get("error"):
            raise failure(200, chunk)
        reply.response_id = reply.response_id or text_of(chunk.get("id"))
        reply.served_model = reply.served_model or text_of(chunk.get("model"))
        for choice in dicts_of(chunk.get("choices")):
            if not choice.get("index"):
                self._read_delta(dict_of(choice.get("delta") or choice.get("message")))
                reply.finish_reason = text_of(choice.get("finish_reason")) or reply.finish_reason
        if reply.is_runaway:
            reply.finish_reason, self.ended = "length", True

    def finish(self) -> None:
        """Judge the stream as a whole, and hand over its tool calls if they are complete."""
        reply = self.reply
        if not reply.finish_reason:
            raise ModelError(Reason.CUT, "The stream ended with no finish reason.")
        if reason := FAILED_ENDINGS.get(reply.finish_reason):
            raise ModelError(reason, f"The finish reason was {reply.finish_reason}.")
        if reply.finish_reason != "length":
            for call in self._calls:
                call.id = call.id or f"call_{uuid.uuid4().hex[:24]}"
            reply.tool_requests = self._calls

    def _read_delta(self, delta: Json) -> None:
        reply = self.reply
        if text := text_of(delta.get("content") or delta.get("refusal")):
            reply.add_text(text)
        if len(delta) == 1 and text:
            return
        if isinstance(delta.get("reasoning_content"), str):
            reply.extras["reasoning_field"] = "reasoning_content"
        if reasoning := text_of(delta.get("reasoning_content") or delta.get("reasoning")):
            reply.add_reasoning(reasoning)
        if details := dicts_of(delta.get("reasoning_details")):
            reply.extras.setdefault("reasoning_details", []).extend(details)
            reply.grew(len(json.dumps(details)) // 10)  # mostly framing, and the text once more
        for piece in dicts_of(delta.get("tool_calls")):
            self._read_call(piece)
        if function := dict_of(delta.get("function_call")):
            self._read_call({"function": function})
        if (extra := dict_of(delta.get("extra_content"))) and self._calls:
            self._calls[-1].extras = {"extra_content": extra}

    def _read_call(self, piece: Json) -> None:
        function = dict_of(piece.get("function"))
        name, arguments = text_of(function.get("name")), function.get("arguments")
        call = self._call_for(piece.get("index"), text_of(piece.get("id")), name)
        call.name = call.name or name
        text = json.dumps(arguments) if isinstance(arguments, dict) else text_of(arguments)
        call.arguments += text
        if extra := dict_of(piece.get("extra_content")):
            call.extras = {"extra_content": extra}
        self.reply.grew(len(text) + 1)

    def _call_for(self, index: Any, call_id: str, name: str) -> ToolRequest:
        """The call that a piece belongs to. Servers omit or repeat both its index and its id."""
        indexed = isinstance(index, int)
        call = self._by_index.get(index) if indexed else next(reversed(self._calls), None)
        if call and call_id and call.id and call_id != call.id:
            call = next((each for each in self._calls if each.id == call_id), None)
        elif call and not call_id and name and call.name and _is_whole(call.arguments):
            call = None
        if call is None:
            self._calls.append(call := self.reply.new_tool_request(len(self._calls)))
        call.id = call.id or call_id
        if indexed:
            self._by_index[index] = call
        return call


def _is_whole(arguments: str) -> bool:
    try:
        return isinstance(json.loads(arguments), dict)
    except (ValueError, RecursionError):
        return False


def _usage(usage: Json) -> Usage | None:
    prompt, total = count_in(usage, "prompt_tokens"), count_in(usage, "total_tokens")
    # Gemini may leave its thinking out of completion_tokens.
    output = max(count_in(usage, "completion_tokens"), total - prompt)
    if not prompt and not output:
        return None
    cached = count_in(dict_of(usage.get("prompt_tokens_details")), "cached_tokens")
    cached = cached or count_in(usage, "prompt_cache_hit_tokens")
    written = count_in(dict_of(usage.get("prompt_tokens_details")), "cache_write_tokens")
    reasoning = count_in(dict_of(usage.get("completion_tokens_details")), "reasoning_tokens")
    cached = min(cached, prompt)
    return Usage(prompt, output, cached, min(reasoning, output), min(written, prompt - cached))
